// RUN: pantile-opt %s --split-input-file --verify-diagnostics --cpu-expand-math | FileCheck %s \
// RUN:   --implicit-check-not='{{math\.(exp|log|tanh|erf|sin|cos|atan|powf)|arith.remf|nnan|ninf}}'

!v = vector<8xf32>

// The clamps pass NaN on.
// CHECK-LABEL: func @exp(
// CHECK-SAME: %[[X:.+]]: vector<8xf32>
// CHECK: %[[ABOVE:.+]] = arith.maximumf %[[X]]
// CHECK: arith.minimumf %[[ABOVE]]
// CHECK: arith.shli {{.*}} : vector<8xi32>
func.func @exp(%x: !v) -> !v {
  %0 = math.exp %x : !v
  return %0 : !v
}

// CHECK-LABEL: func @no_library_call_is_left(
// CHECK: math.fma
func.func @no_library_call_is_left(%x: !v) -> !v {
  %0 = math.log %x : !v
  %1 = math.log1p %0 : !v
  %2 = math.tanh %1 : !v
  %3 = math.erf %2 : !v
  %4 = math.cos %3 : !v
  %5 = math.atan %4 : !v
  %6 = math.powf %5, %x : !v
  %7 = arith.remf %6, %x : !v
  return %7 : !v
}

// CHECK-LABEL: func @angle_is_reduced_in_f64(
// CHECK-SAME: %[[X:.+]]: f32
// CHECK: arith.extf %[[X]] : f32 to f64
// CHECK: math.roundeven %{{.+}} : f64
func.func @angle_is_reduced_in_f64(%x: f32) -> f32 {
  %0 = math.sin %x : f32
  return %0 : f32
}

// CHECK-LABEL: func @instructions_stay(
// CHECK-NEXT: math.sqrt
// CHECK-NEXT: math.floor
// CHECK-NEXT: return
func.func @instructions_stay(%x: f64) -> f64 {
  %0 = math.sqrt %x : f64
  %1 = math.floor %0 : f64
  return %1 : f64
}

// -----

func.func @double(%x: f64) -> f64 {
  // expected-error @below {{needs the function 'sin', which is not available for f64; cast to f32 first}}
  %0 = math.sin %x : f64
  return %0 : f64
}
