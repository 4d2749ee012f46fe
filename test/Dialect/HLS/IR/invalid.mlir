// RUN: pantile-opt %s --split-input-file --verify-diagnostics

func.func @pipeline_without_loop() {
  // expected-error @below {{expects parent op to be one of}}
  hls.pipeline 1
  return
}

// -----

func.func @no_interval() {
  affine.for %i = 0 to 4 {
    // expected-error @below {{whose value is positive}}
    hls.pipeline 0
  }
  return
}

// -----

func.func @dynamic_memory() {
  // expected-error @below {{must be statically shaped memref}}
  %0 = hls.ram "rows" bram : memref<?xf32>
  return
}

// -----

!pair = !hls.channel<fifo 4 x 2 of f32>
func.func @half_a_word(%in: !pair) {
  // expected-error @below {{needs the elements of one word}}
  %0 = hls.read %in : !pair -> f32
  return
}

// -----

!port = !hls.channel<m_axi 4 x 1 of f32>
func.func @port_without_index(%out: !port, %x: f32) {
  // expected-error @below {{needs an index exactly if its channel is a port}}
  hls.write %x to %out : f32 -> !port
  return
}

// -----

func.func @bank_without_offset() {
  // expected-error @below {{needs addresses, banks, and an offset for each bank}}
  %0 = hls.rom "w" bram {prepared = 0, contents = affine_map<(i) -> (i)>, offsets = array<i64: 0>} : memref<4x2xf32>
  return
}

// -----

func.func @lane_without_element() {
  // expected-error @below {{needs a lane as its argument, and an element for each result}}
  %0 = hls.lanes 4 -> vector<4xi32> {
  ^bb0(%lane: index):
    hls.yield
  }
  return
}

// -----

func.func @too_many_lanes(%x: f64) {
  // expected-error @below {{has more elements than a word holds}}
  %0 = hls.lanes 4 -> vector<4xi32> {
  ^bb0(%lane: index):
    hls.yield %x : f64
  }
  return
}

// -----

func.func @cursor_without_stride(%n: index) {
  // expected-error @below {{for each cursor a label, a start and a stride for each level}}
  hls.walk ["at"] trips(%n, %n) from(%n) by(%n) {
  ^bb0(%at: index):
    hls.yield
  }
  return
}
