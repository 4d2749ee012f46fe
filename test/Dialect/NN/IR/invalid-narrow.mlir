// RUN: pantile-opt %s --split-input-file --verify-diagnostics

func.func @pad_value(%x: tensor<1x1x4xui8>, %w: tensor<1x1x1xi8>) {
  // expected-error @below {{the padding needs a value of the type of u8[1, 1, 4]}}
  %0 = nn.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, pad_before = array<i64: 0>, pad_after = array<i64: 0>, nn.sum_type = i32, nn.pad_value = 1.0 : f32}
      : (tensor<1x1x4xui8>, tensor<1x1x1xi8>) -> tensor<1x1x4xi32>
  return
}

// -----

func.func @padding(%x: tensor<4xf32>) {
  // expected-error @below {{needs two amounts of padding for each axis, and a value}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i)>], nn.padding = array<i64: 1, 1>}
      : (tensor<4xf32>) -> tensor<6xf32> {
  ^bb0(%element: tensor<f32>):
    nn.yield %element : tensor<f32>
  }
  return
}
