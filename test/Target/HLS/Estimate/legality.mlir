// RUN: pantile-opt %s --hls-check-legality --split-input-file --verify-diagnostics

// This design keeps every rule.
!s = !hls.channel<fifo 4 x 1 of f32>
func.func private @source(%out: !s) {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    hls.write %x to %out : f32 -> !s
  }
  return
}
func.func private @sink(%in: !s) {
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    %x = hls.read %in : !s -> f32
  }
  return
}
func.func @top() {
  hls.dataflow
  %s = hls.stream "s" depth 2 : !s
  call @source(%s) : (!s) -> ()
  call @sink(%s) : (!s) -> ()
  return
}

// -----

// expected-error @below {{a design has exactly one top function}}
module {
  func.func @one() { return }
  func.func @two() { return }
}

// -----

// expected-error @below {{a design needs a dataflow region}}
module {
  func.func @top() { return }
}

// -----

// expected-error @below {{the top function cannot be named main}}
func.func @main() {
  hls.dataflow
  return
}

// -----

func.func @top() {
  hls.dataflow
  // expected-error @below {{a dataflow region holds only streams, buffers, directives and calls}}
  affine.for %i = 0 to 4 {}
  return
}

// -----

func.func @top(%n: index) {
  hls.control %n
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %more = arith.addi %n, %1 : index
  // expected-error @below {{a loop around a dataflow region counts to a constant or an argument}}
  scf.for %i = %0 to %more step %1 {
    hls.dataflow
  }
  return
}

// -----

!p = !hls.channel<m_axi 4 x 3 of f32>
func.func @top(%p: !p) {
  hls.dataflow
  // expected-error @below {{a port is a power of two from 32 to 512 bits wide, not 96}}
  hls.interface %p bundle 0 : !p
  return
}

// -----

!p = !hls.channel<m_axi 4 x 1 of f32>
func.func @top(%a: !p, %b: !p) {
  hls.dataflow
  hls.interface %a bundle 0 : !p
  // expected-error @below {{ports that are used at the same time need separate bundles}}
  hls.interface %b bundle 0 : !p
  return
}

// -----

!p = !hls.channel<m_axi 4 x 1 of f32>
// expected-error @below {{each argument of the top function needs an interface}}
func.func @top(%p: !p) {
  hls.dataflow
  return
}

// -----

func.func private @process() {
  // expected-error @below {{a process cannot call functions or allocate memory}}
  %heap = memref.alloc() : memref<4xf32>
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}

// -----

func.func @top() {
  hls.dataflow
  // expected-error @below {{a function calls only those before it, so that nothing recurses}}
  call @process() : () -> ()
  return
}
func.func private @process() {
  return
}

// -----

func.func private @process() {
  // expected-error @below {{a bitstream cannot initialise URAM}}
  %w = hls.rom "w" uram {prepared = 0, contents = affine_map<(i) -> (i)>, offsets = array<i64: 0>} : memref<4x1xf32>
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}

// -----

func.func private @process() {
  // expected-error @below {{every loop counts from 0 in steps of 1}}
  affine.for %i = 0 to 4 step 2 {
    hls.pipeline 1
  }
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}

// -----

func.func private @process() {
  // expected-error @below {{each loop nest must be perfect, and pipelined in its innermost loop}}
  affine.for %i = 0 to 4 {}
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}

// -----

func.func private @process() {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %4 = arith.constant 4 : index
  // expected-error @below {{each loop must say whether it is pipelined}}
  scf.for %i = %0 to %4 step %1 {}
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}

// -----

!s = !hls.channel<fifo 4 x 1 of f32>
func.func private @source(%out: !s) {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    hls.write %x to %out : f32 -> !s
  }
  return
}
func.func private @sink(%in: !s) {
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    %x = hls.read %in : !s -> f32
  }
  return
}
func.func @top() {
  hls.dataflow
  // expected-error @below {{a channel has more than one reader}}
  %s = hls.stream "s" depth 2 : !s
  call @source(%s) : (!s) -> ()
  call @sink(%s) : (!s) -> ()
  call @sink(%s) : (!s) -> ()
  return
}

// -----

!s = !hls.channel<fifo 4 x 1 of f32>
func.func private @source(%out: !s) {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    hls.write %x to %out : f32 -> !s
  }
  return
}
func.func private @sink(%in: !s) {
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    %x = hls.read %in : !s -> f32
  }
  return
}
func.func @top() {
  hls.dataflow
  // expected-error @below {{a channel is read before the process that writes it has run}}
  %s = hls.stream "s" depth 2 : !s
  call @sink(%s) : (!s) -> ()
  call @source(%s) : (!s) -> ()
  return
}

// -----

!s = !hls.channel<fifo 4 x 1 of f32>
func.func private @source(%out: !s) {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    hls.write %x to %out : f32 -> !s
  }
  return
}
func.func private @sink(%in: !s) {
  affine.for %i = 0 to 3 {
    hls.pipeline 1
    %x = hls.read %in : !s -> f32
  }
  return
}
func.func @top() {
  hls.dataflow
  // expected-error @below {{a channel of 4 words is written 4 times and read 3 times}}
  %s = hls.stream "s" depth 2 : !s
  call @source(%s) : (!s) -> ()
  call @sink(%s) : (!s) -> ()
  return
}

// -----

!s = !hls.channel<fifo 4 x 1 of f32>
!p = !hls.channel<m_axi 4 x 1 of f32>
func.func private @source(%out: !s) {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    hls.write %x to %out : f32 -> !s
  }
  return
}
func.func private @process(%in: !s, %p: !p) {
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    %x = hls.read %in : !s -> f32
    %y = hls.read %p[%i] : !p -> f32
  }
  return
}
func.func @top(%p: !p) {
  hls.dataflow
  hls.interface %p bundle 0 : !p
  %s = hls.stream "s" depth 2 : !s
  call @source(%s) : (!s) -> ()
  // expected-error @below {{ports are read by the first processes and written by the last}}
  call @process(%s, %p) : (!s, !p) -> ()
  return
}

// -----

!p = !hls.channel<m_axi 4 x 1 of f32>
func.func private @process(%p: !p) {
  %0 = arith.constant 0 : index
  %x = hls.read %p[%0] : !p -> f32
  return
}
func.func private @writer(%p: !p) {
  %0 = arith.constant 0 : index
  %x = arith.constant 1.0 : f32
  hls.write %x to %p[%0] : f32 -> !p
  return
}
// expected-error @below {{a port is read by one process and written by another}}
func.func @top(%p: !p) {
  hls.dataflow
  hls.interface %p bundle 0 : !p
  call @process(%p) : (!p) -> ()
  call @writer(%p) : (!p) -> ()
  return
}

// -----

!p = !hls.channel<m_axi 4 x 1 of f32>
func.func private @process(%p: !p) {
  affine.for %i = 0 to 4 {
    hls.pipeline 1
    %back = affine.apply affine_map<(i) -> (3 - i)>(%i)
    %x = hls.read %p[%back] : !p -> f32
  }
  return
}
// expected-error @below {{not accessed at consecutive, rising addresses}}
func.func @top(%p: !p) {
  hls.dataflow
  hls.interface %p bundle 0 : !p
  call @process(%p) : (!p) -> ()
  return
}

// -----

!p = !hls.channel<m_axi 4 x 1 of f32>
func.func private @process(%p: !p) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %4 = arith.constant 4 : index
  scf.for %i = %0 to %4 step %1 {
    hls.pipeline 1
    %twice = arith.addi %i, %i : index
    // expected-error @below {{not accessed at consecutive, rising addresses}}
    %x = hls.read %p[%twice] : !p -> f32
  }
  return
}
func.func @top(%p: !p) {
  hls.dataflow
  hls.interface %p bundle 0 : !p
  call @process(%p) : (!p) -> ()
  return
}

// -----

func.func private @process() {
  %a = hls.ram "a" bram : memref<512xf32>
  affine.for %i = 0 to 4 {
    // expected-error @below {{the pipeline asks for II 1, but needs 2 for the ports of 'a'}}
    hls.pipeline 1
    %x = memref.load %a[%i] : memref<512xf32>
    %y = memref.load %a[%i] : memref<512xf32>
    %z = memref.load %a[%i] : memref<512xf32>
  }
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}

// -----

func.func private @process() {
  %x = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 {
    // expected-error @below {{a pipeline of more than 4096 multipliers is too large to synthesise}}
    hls.pipeline 1
    %w = hls.lanes 4097 -> vector<4097xi32> {
    ^bb0(%lane: index):
      %y = arith.mulf %x, %x : f32
      hls.yield %y : f32
    }
  }
  return
}
func.func @top() {
  hls.dataflow
  call @process() : () -> ()
  return
}
