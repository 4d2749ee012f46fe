pantile_dialect(Dialect/NN/IR/NNOps.td NN nn)
pantile_tablegen(Dialect/NN/IR/NNBase.td NNEnums.h.inc -gen-enum-decls)
pantile_tablegen(Dialect/NN/IR/NNBase.td NNEnums.cpp.inc -gen-enum-defs)
pantile_tablegen(Dialect/NN/IR/NNInterfaces.td NNInterfaces.h.inc -gen-op-interface-decls)
pantile_tablegen(Dialect/NN/IR/NNInterfaces.td NNInterfaces.cpp.inc -gen-op-interface-defs)
pantile_tablegen(Dialect/NN/Transforms/Passes.td Passes.h.inc -gen-pass-decls -name NN)

pantile_dialect(Dialect/Kernel/IR/KernelOps.td Kernel kernel)
pantile_tablegen(Dialect/Kernel/Transforms/Passes.td Passes.h.inc -gen-pass-decls -name Kernel)

pantile_tablegen(Analysis/Work.td Work.h.inc -gen-op-interface-decls)
pantile_tablegen(Analysis/Work.td Work.cpp.inc -gen-op-interface-defs)

pantile_tablegen(Conversion/Passes.td Passes.h.inc -gen-pass-decls -name Conversion)
pantile_tablegen(Target/CPU/Passes.td Passes.h.inc -gen-pass-decls -name CPU)

pantile_dialect(Dialect/HLS/IR/HLSOps.td HLS hls)
pantile_tablegen(Dialect/HLS/IR/HLSOps.td HLSEnums.h.inc -gen-enum-decls)
pantile_tablegen(Dialect/HLS/IR/HLSOps.td HLSEnums.cpp.inc -gen-enum-defs)
pantile_tablegen(Dialect/HLS/IR/HLSOps.td HLSTypes.h.inc -gen-typedef-decls)
pantile_tablegen(Dialect/HLS/IR/HLSOps.td HLSTypes.cpp.inc -gen-typedef-defs)
pantile_tablegen(Target/HLS/Passes.td Passes.h.inc -gen-pass-decls -name HLS)
