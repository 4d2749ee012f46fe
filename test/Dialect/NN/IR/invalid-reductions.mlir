// RUN: pantile-opt %s --split-input-file --verify-diagnostics

func.func @matmul_vector(%x: tensor<2x3xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{cannot multiply [2, 3] by [3]: both need two dimensions or more}}
  %0 = nn.matmul %x, %y : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @matmul_inner(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) {
  // expected-error @below {{cannot multiply [2, 3] by [2, 3]: the inner sizes 3 and 2 differ}}
  %0 = nn.matmul %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @matmul_batch(%x: tensor<2x4x4xf32>, %y: tensor<3x4x4xf32>) {
  // expected-error @below {{the leading dimensions do not broadcast}}
  %0 = nn.matmul %x, %y : (tensor<2x4x4xf32>, tensor<3x4x4xf32>) -> tensor<3x4x4xf32>
  return
}

// -----

func.func @filter_rank(%x: tensor<1x4x8xf32>, %y: tensor<2x3xf32>) {
  // expected-error @below {{a filter needs a fixed shape of rank 3 to 5, got f32[2, 3]}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x4x8xf32>, tensor<2x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @input_rank(%x: tensor<4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{expected a batch, channels and 1 spatial dimensions, got f32[4, 8]}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @stride_count(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{stride needs 1 values, got 2}}
  %0 = nn.conv %x, %y {strides = array<i64: 1, 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @zero_dilation(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{dilation must be between 1 and 1073741824, got 0}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 0>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @negative_padding(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{padding must be between 0 and 1073741824, got -1}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: -1>}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @wide_window(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{a window of 9 does not fit axis 2 of f32[1, 4, 8], whose padded size is 8}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 4>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @short_sequence(%x: tensor<1x4x?xf32, [#nn.size<"N" in 1 to 8 : s0>]>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{a window of 3 does not fit axis 2 of f32[1, 4, N], whose padded size can be 1}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x4x?xf32, [#nn.size<"N" in 1 to 8 : s0>]>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @groups(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{6 channels do not divide into 4 groups}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>, groups = 4}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @channels(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{filter f32[6, 4, 3] expects 8 input channels, got f32[1, 4, 8]}}
  %0 = nn.conv %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>, groups = 2}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @transposed_channels(%x: tensor<1x4x8xf32>, %y: tensor<6x4x3xf32>) {
  // expected-error @below {{filter f32[6, 4, 3] expects 6 input channels, got f32[1, 4, 8]}}
  %0 = nn.conv_transpose %x, %y {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>}
      : (tensor<1x4x8xf32>, tensor<6x4x3xf32>) -> tensor<1x6x6xf32>
  return
}

// -----

func.func @no_window(%x: tensor<1x4x8xf32>) {
  // expected-error @below {{a window has 1 to 3 dimensions, got 0}}
  %0 = nn.pool max %x {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 0>, pad_after = array<i64: 0>, window = array<i64>}
      : (tensor<1x4x8xf32>) -> tensor<1x4x8xf32>
  return
}

// -----

func.func @missing_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{f32[2, 3] has no axis 2}}
  %0 = nn.reduce sum %x {axes = array<i64: 2>} : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @falling_axes(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis 0 is repeated or out of order}}
  %0 = nn.reduce sum %x {axes = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @integer_softmax(%x: tensor<4xi32>) {
  // expected-error @below {{softmax needs a floating-point tensor, got i32[4]}}
  %0 = nn.softmax %x {axis = 0} : (tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @integer_normalize(%x: tensor<4xui8>) {
  // expected-error @below {{normalization needs a floating-point tensor, got u8[4]}}
  %0 = nn.normalize %x {axes = array<i64: 0>, epsilon = 0.1} : (tensor<4xui8>) -> tensor<4xui8>
  return
}

// -----

func.func @unnamed_loop(%x: tensor<4xf32>) {
  // expected-error @below {{needs a name for each loop}}
  %0 = nn.index sum %x {loops = [], reductions = [], maps = [affine_map<(i) -> (i)>]}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @missing_map(%x: tensor<4xf32>) {
  // expected-error @below {{needs a map and a block argument for each input}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = []}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @map_rank(%x: tensor<4xf32>) {
  // expected-error @below {{has a map or block argument unlike its input}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i, i)>]}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @body_op(%x: tensor<4xf32>) {
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i)>]}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    // expected-error @below {{the body of an op must be elementwise}}
    %b = nn.copy %a : (tensor<f32>) -> tensor<f32>
    nn.yield %b : tensor<f32>
  }
  return
}

// -----

func.func @body_type(%x: tensor<4xf32>) {
  // expected-error @below {{the body must give i32}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i)>]}
      : (tensor<4xf32>) -> tensor<4xi32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @past_the_end(%x: tensor<4xf32>) {
  // expected-error @below {{the index into axis 0 of f32[4] runs from 1 to 4}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i + 1)>]}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @before_the_start(%x: tensor<4xf32>) {
  // expected-error @below {{the index into axis 0 of f32[4] runs from -1 to 2}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i - 1)>]}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @dynamic_axis(%x: tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>) {
  // expected-error @below {{the index into axis 0 of f32[N] runs from 0 to 3}}
  %0 = nn.index sum %x {loops = ["i"], reductions = [], maps = [affine_map<(i) -> (i)>]}
      : (tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>) -> tensor<4xf32> {
  ^bb0(%a: tensor<f32>):
    nn.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @negative_loop(%x: tensor<4xf32>) {
  // expected-error @below {{has a loop whose size can be negative}}
  %0 = nn.index sum %x {loops = ["i", "j"], reductions = [-3], maps = [affine_map<(i, j) -> (i)>]}
      : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%element: tensor<f32>):
    nn.yield %element : tensor<f32>
  }
  return
}
