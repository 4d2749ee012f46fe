# Every build compiles the fuzzers, so that they stay current. Only one with
# libFuzzer's instrumentation, as in the preset `fuzz`, links them.

add_pantile_library(PantileFuzzing NO_MLIR Fuzzing.cpp LINK PantileTensor)

# add_fuzzer(NAME ARGUMENT...), with the arguments of add_pantile_library.
function(add_fuzzer name)
  add_pantile_library(${name}-objects ${ARGN} PantileFuzzing)
  if(PANTILE_FUZZ)
    # libFuzzer refers weakly to a mutator, which would not draw it from an archive.
    add_executable(${name} $<TARGET_OBJECTS:${name}-objects>)
    target_link_libraries(${name} PRIVATE ${name}-objects -fsanitize=fuzzer)
  endif()
endfunction()

add_fuzzer(fuzz-language LanguageFuzzer.cpp LINK PantileLanguage)
add_fuzzer(fuzz-npy NO_MLIR NpyFuzzer.cpp LINK)
add_fuzzer(fuzz-onnx OnnxFuzzer.cpp LINK PantileOnnx)
add_fuzzer(fuzz-safetensors NO_MLIR SafetensorsFuzzer.cpp LINK)

# Traced comparisons lead through binary formats, whose bytes are also cast. The
# frontends have their own mutators, and would only be slowed.
if(PANTILE_FUZZ)
  target_compile_options(PantileTensor PRIVATE
    -fsanitize=alignment,null,object-size -fsanitize-coverage=trace-cmp)
endif()
