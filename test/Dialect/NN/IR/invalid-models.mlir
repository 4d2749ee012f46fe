// These functions are valid IR, but no pass on graphs can take them.
// RUN: pantile-opt %s --nn-simplify --split-input-file --verify-diagnostics

// expected-error @below {{needs one block that returns, to be a model}}
func.func private @declaration(%x: tensor<4xf32>)

// -----

// expected-error @below {{a graph holds only tensors of numbers with bounded sizes, found 'f32'}}
func.func @scalar(%x: f32) { return }

// -----

// expected-error @below {{a graph holds only tensors of numbers with bounded sizes, found 'tensor<?xf32>'}}
func.func @unbounded(%x: tensor<?xf32>) { return }

// -----

// expected-error @below {{needs a list of symbols in 'nn.symbols'}}
func.func @symbols() attributes {nn.symbols = [1]} { return }

// -----

// expected-error @below {{needs pairs of a symbol and a size in 'nn.lengths'}}
func.func @lengths() attributes {nn.lengths = [[]]} { return }

// -----

func.func @foreign(%x: tensor<4xf32>) {
  // expected-error @below {{'arith.addf' op cannot be part of a graph}}
  %0 = arith.addf %x, %x : tensor<4xf32>
  return
}

// -----

func.func @sparse() {
  // expected-error @below {{needs dense elements}}
  %0 = nn.constant sparse<[[0]], [1.0]> : tensor<4xf32>
  return
}

// -----

func.func @huge() {
  // expected-error @below {{is larger than the limit}}
  %0 = nn.param "w" : tensor<4611686018427387904x8xf32>
  return
}

// -----

func.func @one_key() {
  %0 = nn.param "w" : tensor<2xi8>
  // expected-error @below {{gives 'w' a second type}}
  %1 = nn.param "w" : tensor<4xf32>
  return
}
