//===- States.cpp - ONNX inputs that last from run to run -----------------===//
//
// ONNX has no state: a model takes its caches and gives them back. A history,
// such as the mask of a decoder, is a state that the importer appends to.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

const Importer::State *Importer::findState(StringRef input) const {
  const State *found = llvm::find_if(
      states, [&](const State &state) { return state.input == input; });
  return found == states.end() ? nullptr : found;
}

/// The inputs that `input` stands for, each with its output. A `*` in the first
/// matches any text, which then takes the place of the one in `output`.
static SmallVector<std::pair<std::string, std::string>>
expand(StringRef input, StringRef output, ArrayRef<const proto::Port *> ports) {
  SmallVector<std::pair<std::string, std::string>> pairs;
  auto [before, after] = input.split('*');
  for (const proto::Port *port : ports) {
    StringRef text = port->name();
    if (text == input)
      return {{input.str(), output.str()}};
    if (!input.contains('*') || !text.consume_front(before) ||
        !text.consume_back(after))
      continue;
    std::string name = output.str();
    if (size_t star = name.find('*'); star != std::string::npos)
      name.replace(star, 1, text);
    pairs.emplace_back(port->name(), name);
  }
  return pairs;
}

LogicalResult Importer::findStates() {
  llvm::StringSet<> inputs, outputs;
  SmallVector<State> histories;
  for (const auto &[first, second] : options.states) {
    auto pairs = expand(first, second, ports);
    if (pairs.empty())
      return expectInput("--state", first);
    for (const auto &[input, output] : pairs) {
      if (!output.empty() && !findNamed(model->graph().outputs(), output))
        return error() << "--state names '" << output
                       << "', which is not an output";
      if (!inputs.insert(input).second || options.constants.contains(input) ||
          (!output.empty() && !outputs.insert(output).second))
        return error() << "--state " << input << (output.empty() ? "" : "=")
                       << output << " uses a name that is taken";
      (output.empty() ? histories : states).push_back({input, output});
    }
  }
  if (std::ssize(states) == model->graph().outputs_size())
    return error() << "the model has no output";
  states.append(histories);
  return success();
}

LogicalResult Importer::bindStates(Scope &scope) {
  llvm::SmallSetVector<nn::SymbolAttr, 1> lengths;
  for (State &state : states) {
    Value &value = scope.values[state.input].tensor;
    nn::Shape shape = nn::getShape(value);
    if (!state.output.empty()) {
      state.before = value;
      for (nn::Size size : shape)
        if (!size.isStatic())
          lengths.insert(size.getSymbol());
      continue;
    }
    if (shape.empty() || lengths.size() != 1)
      return error()
             << "--state " << state.input
             << " grows along its last axis with the other states, so it "
                "needs that axis, and they need one bounded size; found "
             << nn::formatType(value.getType()) << " and " << lengths.size()
             << " such sizes";
    shape.back() = nn::Size(lengths.front());
    FailureOr<Value> before =
        addArgument(state.input + ".past", shape, getElement(value));
    if (failed(before))
      return failure();
    state.before = *before;
    state.after = value =
        nn::GraphBuilder(builder, value.getLoc()).concat({*before, value}, -1);
  }
  return failure(hasFailed());
}

LogicalResult Importer::finishState(const State &state, Lengths &lengths) {
  Value before = state.before, after = state.after;
  auto refuse = [&] {
    return error() << "the state '" << state.input << "' is "
                   << nn::formatType(before.getType()) << " before a run and "
                   << nn::formatType(after.getType()) << " after it";
  };
  auto type = cast<ShapedType>(before.getType());
  if (type.hasStaticShape())
    return type == after.getType()
               ? success()
               : refuse() << "; if it grows, bound that size with --shape";
  auto concat = after.getDefiningOp<nn::ConcatOp>();
  if (type.getNumDynamicDims() > 1 || !concat ||
      concat.getInputs().front() != before ||
      !type.isDynamicDim(concat.getAxis()))
    return refuse()
           << "; one with a bounded size must grow by a Concat along that axis";
  concat.setInPlace(true);
  nn::SymbolAttr length = nn::getShape(before)[concat.getAxis()].getSymbol();
  nn::Size grown = nn::getShape(after)[concat.getAxis()];
  if (grown.getMin() > length.getMax())
    return refuse() << ", which is beyond its bound";
  if (lengths.try_emplace(length, grown.getDynamic()).first->second !=
      grown.getDynamic())
    return refuse() << ", but another of the same length grows differently";
  return success();
}
