//===- Specialization.h - What a model leaves open --------------*- C++ -*-===//
//
// An ONNX model may leave sizes open, or take them as inputs. A caller that has
// the inputs at hand can fill them in and try again.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_ONNX_SPECIALIZATION_H
#define PANTILE_FRONTEND_ONNX_SPECIALIZATION_H

#include "pantile/Tensor/Tensor.h"
#include <variant>
#include <vector>

namespace pantile {

struct Specialization {
  /// As the model declares it, which may be in part.
  struct Port {
    std::string name;
    std::optional<ElementType> type;
    /// An open size is its name, or else "?".
    std::optional<std::vector<std::variant<int64_t, std::string>>> shape;
  };

  /// What the model still takes, and what it gives, in its own order.
  std::vector<Port> inputs, outputs;
  /// The inputs that need a shape.
  std::vector<std::string> shapes;
  /// The inputs that need a value, since it decides a shape. Once they have
  /// one, others may turn out to need one too.
  std::vector<std::string> values;
};

} // namespace pantile

#endif // PANTILE_FRONTEND_ONNX_SPECIALIZATION_H
