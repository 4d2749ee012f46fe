// RUN: pantile-opt %s --split-input-file --verify-diagnostics

func.func @permutation(%x: tensor<2x3xf32>) {
  // expected-error @below {{[0, 0] is not an order of the axes of f32[2, 3]}}
  %0 = nn.transpose %x {permutation = array<i64: 0, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot reshape [2, 3] to [4]: 6 elements against 4}}
  %0 = nn.reshape %x {shape = [4]} : (tensor<2x3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @broadcast(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot broadcast [2, 3] to [3]}}
  %0 = nn.broadcast %x {shape = [3]} : (tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_end(%x: tensor<4xf32>) {
  // expected-error @below {{elements 2 to 4 are not all inside axis 0 of f32[4]}}
  %0 = nn.slice %x {axis = 0, start = 2, size = 3} : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_backwards(%x: tensor<4xf32>) {
  // expected-error @below {{elements 1 to -1 are not all inside axis 0 of f32[4]}}
  %0 = nn.slice %x {axis = 0, start = 1, size = 3, step = -1} : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_dynamic(%x: tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>) {
  // expected-error @below {{elements 0 to 1 are not all inside axis 0 of f32[N]}}
  %0 = nn.slice %x {axis = 0, start = 0, size = 2}
      : (tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>) -> tensor<2xf32>
  return
}

// -----

func.func @pad_value(%x: tensor<4xf32>) {
  // expected-error @below {{padding needs amounts for each axis of f32[4] and a value of its type}}
  %0 = nn.pad %x {before = array<i64: 1>, after = array<i64: 1>, value = 0 : i32}
      : (tensor<4xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @pad_negative(%x: tensor<4xf32>) {
  // expected-error @below {{padding cannot be negative}}
  %0 = nn.pad %x {before = array<i64: -1>, after = array<i64: 1>, value = 0.0 : f32}
      : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_nothing() {
  // expected-error @below {{there is nothing to concatenate}}
  %0 = nn.concat {axis = 0} : () -> tensor<4xf32>
  return
}

// -----

func.func @concat_sizes(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) {
  // expected-error @below {{cannot concatenate f32[2, 3] and f32[2, 4] along axis 0}}
  %0 = nn.concat %x, %y {axis = 0} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @concat_ranks(%x: tensor<2x3xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{cannot concatenate f32[2, 3] and f32[4] along axis 1}}
  %0 = nn.concat %x, %y {axis = 1} : (tensor<2x3xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @float_indices(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{indices must be integers, got f32[4]}}
  %0 = nn.gather %x, %y {axis = 0} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @empty_table(%x: tensor<0xf32>, %y: tensor<4xi64>) {
  // expected-error @below {{cannot look up in the empty axis 0 of f32[0]}}
  %0 = nn.gather %x, %y {axis = 0} : (tensor<0xf32>, tensor<4xi64>) -> tensor<4xf32>
  return
}

// -----

func.func @no_step(%x: tensor<4xf32>) {
  // expected-error @below {{a slice cannot have a step of 0}}
  %0 = nn.slice %x {axis = 0, start = 0, size = 4, step = 0} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @text_as_padding(%x: tensor<4xf32>) {
  // expected-error @below {{and a value of its type}}
  %0 = nn.pad %x {before = array<i64: 1>, after = array<i64: 0>, value = "zero" : f32} : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @scatter_shapes(%x: tensor<1x9x4xf32>, %at: tensor<1x3x2xi64>, %u: tensor<1x3x4xf32>) {
  // expected-error @below {{cannot write f32[1, 3, 4] into f32[1, 9, 4] at i64[1, 3, 2]}}
  %0 = nn.scatter sum %x, %at, %u
      : (tensor<1x9x4xf32>, tensor<1x3x2xi64>, tensor<1x3x4xf32>) -> tensor<1x9x4xf32>
  return
}

// -----

func.func @top_k_count(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot take 4 of each row of f32[2, 3]}}
  %0 = nn.top_k %x {count = 4} : (tensor<2x3xf32>) -> tensor<2x4xi64>
  return
}

// -----

func.func @top_k_length(%x: tensor<1x2147483648xi8>) {
  // expected-error @below {{are longer than the limit of 2147483647}}
  %0 = nn.top_k %x {count = 1} : (tensor<1x2147483648xi8>) -> tensor<1x1xi64>
  return
}
