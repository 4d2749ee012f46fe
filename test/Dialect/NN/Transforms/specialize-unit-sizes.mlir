// RUN: pantile-opt %s --nn-specialize-unit-sizes | FileCheck %s --implicit-check-not=.unit

!new = tensor<?xf32, [#nn.size<"T" in 1 to 4 : s0>]>
!old = tensor<?xf32, [#nn.size<"L" in 0 to 16 : s0>]>
!grown = tensor<?xf32, [#nn.size<"L" in 0 to 16, "T" in 1 to 4 : s0 + s1>]>

// The caller's sizes become 1, and the state's length stays dynamic.
// CHECK-LABEL: func @decoder(
// CHECK:       nn.concat {{.*}}"T"
// CHECK-LABEL: func @decoder.unit(
// CHECK-SAME:  tensor<1xf32> {nn.name = "x"}
// CHECK-NEXT:  nn.concat {{.*}}, tensor<1xf32>) -> tensor<?xf32, [#nn.size<"L" in 0 to 16 : s0 + 1>]>
func.func @decoder(%x: !new {nn.name = "x"}, %cache: !old {nn.name = "cache", nn.state = 0})
    -> (!grown {nn.name = "cache", nn.state = 0}) attributes {nn.symbols = [#nn.symbol<"T", 1, 4>]} {
  %0 = nn.concat %cache, %x {axis = 0, in_place} : (!old, !new) -> !grown
  return %0 : !grown
}

// CHECK-LABEL: func @no_state(
func.func @no_state(%x: !new {nn.name = "x"}) -> (!new {nn.name = "y"})
    attributes {nn.symbols = [#nn.symbol<"T", 1, 4>]} {
  return %x : !new
}

// CHECK-LABEL: func @fixed_sizes(
func.func @fixed_sizes(%x: tensor<4xf32> {nn.name = "x"}, %h: tensor<4xf32> {nn.name = "h", nn.state = 0})
    -> (tensor<4xf32> {nn.name = "h", nn.state = 0}) attributes {nn.symbols = []} {
  return %x : tensor<4xf32>
}
