// RUN: pantile-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{each loop needs a name and a positive step}}
func.func private @zero_step() attributes {a = #kernel.tiling<names = ["i"], loops = [0], steps = [0]>}

// -----

// expected-error @below {{each loop needs a name and a positive step}}
func.func private @unnamed_loop() attributes {a = #kernel.tiling<names = [], loops = [0], steps = [4]>}

// -----

// expected-error @below {{expected sizes for rows and columns}}
func.func private @one_axis() attributes {a = #kernel.winograd<tile = [2], taps = [3]>}

// -----

// expected-error @below {{a transform has 1 to 8 points}}
func.func private @many_points() attributes {a = #kernel.winograd<tile = [2, 7], taps = [3, 3]>}

// -----

func.func @missing_size(%buffer: memref<8xf32>) {
  // expected-error @below {{needs a size for each `?` and a step for each axis}}
  %0 = kernel.view %buffer <[1]> : memref<8xf32> to tensor<?xf32>
  return
}

// -----

func.func @missing_step(%buffer: memref<8xf32>) {
  // expected-error @below {{needs a size for each `?` and a step for each axis}}
  %0 = kernel.view %buffer <[1]> : memref<8xf32> to tensor<2x4xf32>
  return
}

// -----

func.func @input_type(%x: tensor<1x1x4x4xf64>) {
  // expected-error @below {{needs an f32 tensor of rank 4}}
  %0 = kernel.winograd_input %x {form = #kernel.winograd<tile = [2, 2], taps = [3, 3]>,
      pad_before = array<i64: 0, 0>, pad_after = array<i64: 0, 0>}
      : (tensor<1x1x4x4xf64>) -> tensor<4x4x1x1x1x1xf32>
  return
}

// -----

func.func @output_rank(%x: tensor<4x4xf32>) {
  // expected-error @below {{needs a tensor of rank 6 and two sizes}}
  %0 = kernel.winograd_output %x {form = #kernel.winograd<tile = [2, 2], taps = [3, 3]>, size = [2, 2]}
      : (tensor<4x4xf32>) -> tensor<1x1x2x2xf32>
  return
}

// -----

func.func @output_tiles(%x: tensor<4x4x1x1x1x1xf32>) {
  // expected-error @below {{has an input that does not match its form and size}}
  %0 = kernel.winograd_output %x {form = #kernel.winograd<tile = [2, 2], taps = [3, 3]>, size = [3, 3]}
      : (tensor<4x4x1x1x1x1xf32>) -> tensor<1x1x3x3xf32>
  return
}

// -----

!x = tensor<4x4xf32>
func.func @attention_without_values(%x: !x, %diagonal: index) {
  // expected-error @below {{needs queries, keys, values and perhaps a mask, each with a map}}
  %0 = kernel.attention ins(%x, %x : !x, !x) diagonal %diagonal outs(%x : !x)
      {maps = [], key_block = 4, scale = 1.0 : f32, fill = 0.0 : f32}
  return
}

// -----

!x = tensor<4x4xf32>
#short = affine_map<(query, value) -> (query, value)>
func.func @attention_without_key_loops(%x: !x, %diagonal: index) {
  // expected-error @below {{has a map unlike its input}}
  %0 = kernel.attention ins(%x, %x, %x : !x, !x, !x) diagonal %diagonal outs(%x : !x)
      {maps = [#short, #short, #short], key_block = 4, scale = 1.0 : f32, fill = 0.0 : f32}
  return
}
