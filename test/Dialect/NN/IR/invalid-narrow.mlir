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

// -----

func.func @sum_type_of_a_view(%x: tensor<4xf32>) {
  // expected-error @below {{is no product, so it cannot have 'nn.sum_type'}}
  %0 = nn.reshape %x {shape = [4], nn.sum_type = f32} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @sum_type(%x: tensor<4x4xf32>) {
  // expected-error @below {{needs an element type in 'nn.sum_type'}}
  %0 = nn.matmul %x, %x {nn.sum_type = index} : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @pad_value_of_a_pool(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{the padding needs a value of the type of f32[1, 1, 4]}}
  %0 = nn.pool max %x {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>, pad_before = array<i64: 1>, pad_after = array<i64: 1>, nn.pad_value = "zero" : f32}
      : (tensor<1x1x4xf32>) -> tensor<1x1x4xf32>
  return
}

// -----

func.func @negative_padding(%x: tensor<4xf32>) {
  // expected-error @below {{cannot have negative padding}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i)>], nn.padding = array<i64: -1, 1>, nn.pad_value = 0.0 : f32}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%element: tensor<f32>):
    nn.yield %element : tensor<f32>
  }
  return
}

// -----

func.func @nothing_to_pad() {
  // expected-error @below {{has no operand to pad}}
  %0 = nn.index sum {loops = [], reductions = [], maps = [], nn.padding = array<i64>} : () -> tensor<f32> {
    %one = nn.constant dense<1.0> : tensor<f32>
    nn.yield %one : tensor<f32>
  }
  return
}
