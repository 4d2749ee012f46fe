// RUN: pantile-opt %s --split-input-file --verify-diagnostics

func.func @pipeline_without_loop() {
  // expected-error @below {{expects parent op 'scf.for'}}
  hls.pipeline 1
  return
}

// -----

func.func @no_interval(%n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @below {{whose value is positive}}
    hls.pipeline 0
  }
  return
}

// -----

func.func @dynamic_memory() {
  // expected-error @below {{must be statically shaped memref}}
  %0 = hls.ram : memref<?xf32>
  return
}
