// RUN: pantile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{size 'N' has an empty or negative range}}
func.func private @empty_range() attributes {n = #nn.symbol<"N", 4, 2>}

// -----

// expected-error @below {{size 'N' has an empty or negative range}}
func.func private @negative_range() attributes {n = #nn.size<"N" in -1 to 2 : s0>}

// -----

func.func @unbounded(%x: tensor<?xf32>) {
  // expected-error @below {{must be tensor with a bounded size for each dimension}}
  %0 = nn.copy %x : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @dynamic_param() {
  // expected-error @below {{parameter 'w' needs a fixed shape, got f32[N]}}
  %0 = nn.param "w" : tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>
  return
}

// -----

func.func @float_range() {
  // expected-error @below {{gives a scalar or a vector of i64}}
  %0 = nn.range {start = 0} : () -> tensor<4xf32>
  return
}

// -----

func.func @matrix_range() {
  // expected-error @below {{gives a scalar or a vector of i64}}
  %0 = nn.range {start = 0} : () -> tensor<2x2xi64>
  return
}

// -----

func.func @wrong_result(%x: tensor<4xf32>) {
  // expected-error @below {{gives f32[4], not f32[5]}}
  %0 = nn.map neg %x : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @arity(%x: tensor<4xf32>) {
  // expected-error @below {{add takes 2 operands, got 1}}
  %0 = nn.map add %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @condition(%x: tensor<4xf32>, %y: tensor<4xf32>, %z: tensor<4xf32>) {
  // expected-error @below {{a condition must be bool, got f32[4]}}
  %0 = nn.map select %x, %y, %z : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @mixed_elements(%x: tensor<4xf32>, %y: tensor<4xi32>) {
  // expected-error @below {{cannot combine f32[4] with i32[4]: the element types differ}}
  %0 = nn.map add %x, %y : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @integer_exp(%x: tensor<4xi32>) {
  // expected-error @below {{exp needs a floating-point tensor, got i32[4]}}
  %0 = nn.map exp %x : (tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @float_xor(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{xor needs integers or bool, got f32[4]}}
  %0 = nn.map xor %x, %y : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @bool_add(%x: tensor<4xi1>, %y: tensor<4xi1>) {
  // expected-error @below {{add needs numbers, got bool[4]}}
  %0 = nn.map add %x, %y : (tensor<4xi1>, tensor<4xi1>) -> tensor<4xi1>
  return
}

// -----

func.func @broadcast(%x: tensor<4xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{cannot broadcast [4] with [3]}}
  %0 = nn.map add %x, %y : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @dynamic_broadcast(%x: tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>, %y: tensor<8xf32>) {
  // expected-error @below {{cannot broadcast [N] with [8]}}
  %0 = nn.map add %x, %y
      : (tensor<?xf32, [#nn.size<"N" in 1 to 8 : s0>]>, tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @rank_limit(%x: tensor<f32>) {
  // expected-error @below {{a tensor has 13 dimensions; the limit is 12}}
  %0 = nn.broadcast %x {shape = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}
      : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @byte_limit(%x: tensor<f32>) {
  // expected-error @below {{is larger than the limit of 1024 GiB}}
  %0 = nn.broadcast %x {shape = [4294967296, 4294967296]} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @negative_size(%x: tensor<f32>) {
  // expected-error @below {{shape [-2] has a negative size}}
  %0 = nn.broadcast %x {shape = [-2]} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @maybe_negative_size(%x: tensor<f32>) {
  // expected-error @below {{can have a negative size}}
  %0 = nn.broadcast %x {shape = [#nn.size<"N" in 1 to 8 : s0 - 2>]}
      : (tensor<f32>) -> tensor<f32>
  return
}

// -----

// expected-error @below {{needs a value for each name}}
nn.directive "cpu" "*" "tile" ["row", "col"] [8]

// -----

// expected-error @below {{a size must list the symbols that it uses, sorted by name}}
func.func private @unused() attributes {n = #nn.size<"N" in 1 to 2 : 4>}

// -----

// expected-error @below {{a size must list the symbols that it uses, sorted by name}}
func.func private @unsorted() attributes {n = #nn.size<"T" in 1 to 2, "N" in 1 to 2 : s0 + s1>}

// -----

// expected-error @below {{a size can be divided only by a positive constant}}
func.func private @zero_divisor() attributes {n = #nn.size<"N" in 1 to 2 : s0 floordiv 0>}

// -----

// expected-error @below {{a size can be divided only by a positive constant}}
func.func private @dynamic_divisor() attributes {n = #nn.size<"N" in 1 to 2 : 8 mod s0>}
