//===- Bits.cpp - Operators on the bits of integers -----------------------===//
//
// The dialect's logical functions work on each bit of an integer.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;

template <Function function>
static Results importBitwise(Node &node) {
  FailureOr<SmallVector<Value>> inputs = node.getRest();
  return failed(inputs) ? Value() : node.graph.map(function, *inputs);
}

static Results importShift(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Value x = node[0], amount = node[1];
  if (!node.hasAttribute("direction"))
    return node.error() << "the attribute 'direction' is missing";
  if (node.getChoice("direction", {"LEFT", "RIGHT"}) == "LEFT")
    return graph.map(Function::ShiftLeft, {x, amount});
  if (getElement(x).isSignlessInteger()) {
    // Any amount out of range leaves only copies of the sign.
    Value most =
        graph.scalarLike(amount, getElement(x).getIntOrFloatBitWidth() - 1);
    amount = graph.map(
        Function::Select,
        {graph.map(Function::Lt, {amount, graph.scalarLike(amount, 0)}), most,
         graph.map(Function::Min, {amount, most})});
  }
  return graph.map(Function::ShiftRight, {x, amount});
}

static Results importBitCast(Node &node) {
  Type from = getElement(node[0]), to = node.getElementType("to");
  if (!to)
    return {};
  if (from != to && (from.isFloat() || to.isFloat() ||
                     nn::getElementBytes(from) != nn::getElementBytes(to)))
    return node.error() << "reading the bits of " << nn::formatElement(from)
                        << " as " << nn::formatElement(to)
                        << " is not supported";
  return node.graph.cast(node[0], to);
}

ArrayRef<Operator> pantile::onnx::getBitOperators() {
  static constexpr Operator kOperators[] = {
      {"BitCast", 1, importBitCast, "Only between integers."},
      {"BitShift", 2, importShift},
      {"BitwiseAnd", 2, importBitwise<Function::And>},
      {"BitwiseNot", 1, importBitwise<Function::Not>},
      {"BitwiseOr", 2, importBitwise<Function::Or>},
      {"BitwiseXor", 2, importBitwise<Function::Xor>},
  };
  return kOperators;
}
