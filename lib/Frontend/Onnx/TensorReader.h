//===- TensorReader.h - The tensors of an ONNX file -------------*- C++ -*-===//
//
// A tensor's bytes stay where they are, in the parsed model or in a mapped file
// beside it, whenever they have the right form.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_ONNX_TENSORREADER_H
#define PANTILE_LIB_FRONTEND_ONNX_TENSORREADER_H

#include "Schema.pb.h"
#include "pantile/Tensor/Tensor.h"
#include "llvm/Support/MemoryBuffer.h"

namespace pantile::onnx {

/// The type that ONNX numbers `code`, or an error that names it.
llvm::Expected<ElementType> decodeElementType(int64_t code);

class TensorReader {
public:
  /// `model` owns the tensors to be read. `path` is its file, or empty. The
  /// path of each file of external data is added to `opened`.
  TensorReader(std::shared_ptr<const proto::Model> model, llvm::StringRef path,
               std::vector<std::string> &opened)
      : model(std::move(model)), path(path), opened(opened) {}

  llvm::Expected<Tensor> read(const proto::Tensor &tensor);

private:
  llvm::Expected<Tensor> readExternal(const proto::Tensor &tensor,
                                      ElementType type,
                                      llvm::ArrayRef<int64_t> shape);

  std::shared_ptr<const proto::Model> model;
  llvm::StringRef path;
  std::vector<std::string> &opened;
  llvm::StringMap<std::shared_ptr<llvm::MemoryBuffer>> files;
};

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_TENSORREADER_H
