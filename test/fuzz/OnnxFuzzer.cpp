//===- OnnxFuzzer.cpp - Fuzz the ONNX importer ----------------------------===//
//
// Changed bytes seldom get past protobuf, so most mutations change fields.
//
//===----------------------------------------------------------------------===//

#include "Frontends.h"
#include "Schema.pb.h"
#include "pantile/Frontend/Onnx/Onnx.h"

using namespace pantile;
namespace proto = pantile::onnx::proto;

void fuzz::tryInput(llvm::StringRef input) {
  checkFrontend([&](mlir::MLIRContext *context) {
    return importOnnx(input, context, {.path = "input.onnx"}).module;
  });
}

namespace {
/// Lists the changes that a model admits, one or two for each field.
class Mutator {
public:
  explicit Mutator(fuzz::Chooser &choose) : choose(choose) {}

  void mutate(proto::Model &model) {
    for (proto::OperatorSet &set : *model.mutable_operator_sets())
      add([&] { set.set_version(choose.below(kMostCodes)); });
    for (proto::Function &function : *model.mutable_functions())
      visitAll(*function.mutable_nodes());
    visit(*model.mutable_graph());
    choose.among(changes)();
  }

private:
  /// Above every opset's version, and every element type's code.
  static constexpr size_t kMostCodes = 30;

  void add(std::function<void()> change) {
    changes.push_back(std::move(change));
  }

  /// Lets a list lose, repeat or swap its items.
  void resize(auto &list) {
    add([&] {
      if (list.empty()) {
        list.Add();
        return;
      }
      list.SwapElements(choose.below(list.size()), list.size() - 1);
      auto last = *list.rbegin();
      if (size_t choice = choose.below(3); choice == 0)
        list.RemoveLast();
      else if (choice == 1)
        *list.Add() = last;
    });
  }

  void renumber(auto &list) {
    resize(list);
    if (!list.empty())
      add([&] { choose.among(list) = choose.number(); });
  }

  void visitAll(auto &list) {
    resize(list);
    for (auto &item : list)
      visit(item);
  }

  void visit(proto::Graph &graph) {
    visitAll(*graph.mutable_initializers());
    visitAll(*graph.mutable_inputs());
    visitAll(*graph.mutable_nodes());
    resize(*graph.mutable_outputs());
  }

  void visit(proto::Port &port) {
    names.push_back(port.name());
    auto &type = *port.mutable_type()->mutable_tensor();
    add([&] { type.set_element(choose.below(kMostCodes / 2)); });
    auto &dimensions = *type.mutable_shape()->mutable_dimensions();
    resize(dimensions);
    add([&] { dimensions.Clear(); });
    for (proto::Type::Dimension &dimension : dimensions)
      add([&] { dimension.set_size(choose.number()); });
  }

  void visit(proto::Node &node) {
    llvm::append_range(names, node.outputs());
    resize(*node.mutable_inputs());
    resize(*node.mutable_outputs());
    for (std::string &input : *node.mutable_inputs())
      add([&] { input = choose.among(names); });
    visitAll(*node.mutable_attributes());
  }

  void visit(proto::Attribute &attribute) {
    add([&] {
      attribute.set_integer(choose.number());
      attribute.set_real(chooseReal());
      if (choose.below(8) == 0)
        attribute.set_kind(static_cast<proto::Attribute::Kind>(
            choose.below(proto::Attribute::Kind_ARRAYSIZE)));
    });
    if (attribute.kind() == proto::Attribute::INTEGERS)
      renumber(*attribute.mutable_integers());
    if (attribute.has_tensor())
      visit(*attribute.mutable_tensor());
    if (attribute.has_graph())
      visit(*attribute.mutable_graph());
  }

  void visit(proto::Tensor &tensor) {
    names.push_back(tensor.name());
    add([&] { tensor.set_element(choose.below(kMostCodes / 2)); });
    renumber(*tensor.mutable_sizes());
    if (!tensor.floats().empty())
      add([&] { choose.among(*tensor.mutable_floats()) = chooseReal(); });
    auto &integers = *tensor.mutable_int64s();
    if (integers.empty())
      return;
    // Shapes, axes and pads are such lists, so they get more changes.
    renumber(integers);
    add([&] { choose.among(integers) = choose.number(); });
    add([&] {
      integers.Resize(choose.below(integers.size() + 3), choose.number());
      tensor.clear_sizes();
      tensor.add_sizes(integers.size());
    });
  }

  float chooseReal() {
    static constexpr float kReals[] = {0.5F, 1e-30F, 3e38F, -INFINITY, NAN};
    return choose.below(2) ? choose.among(kReals)
                           : static_cast<float>(choose.number());
  }

  fuzz::Chooser &choose;
  std::vector<std::function<void()>> changes;
  /// An empty name leaves an input out.
  std::vector<std::string> names = {""};
};
} // namespace

// NOLINTNEXTLINE(*-identifier-naming,*-internal-linkage)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t capacity, unsigned seed) {
  fuzz::Chooser choose(seed);
  proto::Model model;
  if (choose.below(10) == 0 ||
      !model.ParseFromArray(data, static_cast<int>(size)))
    return fuzz::finishMutation({}, data, size, capacity);
  Mutator(choose).mutate(model);
  return fuzz::finishMutation(model.SerializeAsString(), data, size, capacity);
}
