//===- Recurrent.cpp - RNN, GRU and LSTM ----------------------------------===//
//
// The steps are unrolled, and equal steps share their kernels. The inputs of
// all steps are projected in one product beforehand. The prelude's cells do not
// serve here, since ONNX's have a choice of activations, clipping and
// peepholes.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Shape;
using nn::Size;

/// So many steps stay within the limit on the operations of a graph.
static constexpr int64_t kMostSteps = 4096;

namespace {
struct Activation {
  /// A function in the language.
  StringRef function;
  SmallVector<double, 2> parameters;
};

/// One direction of a layer.
class Cell {
public:
  /// `steps` is a matrix with a row for each step and sample.
  Cell(Node &node, int64_t direction, int64_t count,
       ArrayRef<Activation> activations, Value steps);

  /// The next hidden vector, and for an LSTM the next cell.
  SmallVector<Value, 2> advance(int64_t now, ArrayRef<Value> state);

private:
  /// Each has a product of its own, so that no view stands between that and the
  /// arithmetic after it, and they can share a kernel.
  struct Gate {
    /// What the input and the biases add, at every step.
    Value projected;
    Value weights, peephole;
  };

  Value addIfPresent(Value sum, Value more) {
    return more ? graph.add(sum, more) : sum;
  }
  Value activate(size_t which, Value input, bool clips = true);
  /// What the input adds to a gate in this step.
  Value getInput(int64_t gate) {
    return graph.slice(gates[gate].projected, 0, batch * step, batch);
  }
  Value getSum(int64_t gate, Value hidden) {
    return graph.add(graph.matmul(hidden, gates[gate].weights), getInput(gate));
  }
  Value advanceGru(Value hidden);
  SmallVector<Value, 2> advanceLstm(Value hidden, Value cell);

  Node &node;
  nn::GraphBuilder &graph;
  ArrayRef<Activation> activations;
  SmallVector<Gate> gates;
  /// Whether a GRU's reset gate applies after the product, and so to
  /// `resetBias`.
  bool resetsLast;
  Value resetBias;
  Size batch;
  int64_t step = 0;
};
} // namespace

Cell::Cell(Node &node, int64_t direction, int64_t count,
           ArrayRef<Activation> activations, Value steps)
    : node(node), graph(node.graph), activations(activations),
      resetsLast(count == 3 && node.getFlag("linear_before_reset")) {
  auto getOwn = [&](size_t input) {
    Value all = node.getWide(input);
    return all ? graph.reshape(graph.slice(all, 0, direction, 1),
                               ArrayRef(nn::getShape(all)).drop_front())
               : Value();
  };
  Size size = nn::getShape(node[2]).back();
  auto getGates = [&](Value all, int64_t first, int64_t number = 1) {
    return graph.slice(all, -1, size * first, size * number);
  };
  Value biases = getOwn(3), recurrentBias = getGates(biases, count, count);
  if (biases && resetsLast) {
    resetBias = getGates(recurrentBias, 2);
    recurrentBias =
        graph.concat({getGates(recurrentBias, 0, 2),
                      graph.broadcast(graph.scalarLike(biases, 0), size)},
                     0);
  }
  Value projected =
      addIfPresent(graph.matmul(steps, graph.transpose(getOwn(1), {1, 0})),
                   graph.add(getGates(biases, 0, count), recurrentBias));
  Value weights = graph.transpose(getOwn(2), {1, 0});
  Value peepholes = count == 4 ? getOwn(7) : Value();
  for (int64_t gate : llvm::seq(count))
    gates.push_back({getGates(projected, gate), getGates(weights, gate),
                     gate < 3 ? getGates(peepholes, gate) : Value()});
}

Value Cell::activate(size_t which, Value input, bool clips) {
  if (node.hasAttribute("clip") && clips)
    input = node.call("clamp",
                      {input, -node.getFloat("clip"), node.getFloat("clip")});
  SmallVector<FunctionLibrary::Argument> arguments = {input};
  llvm::append_range(arguments, activations[which].parameters);
  return node.call(activations[which].function, arguments);
}

Value Cell::advanceGru(Value hidden) {
  Value update = activate(0, getSum(0, hidden));
  Value reset = activate(0, getSum(1, hidden));
  Value sum;
  if (resetsLast) {
    Value past =
        addIfPresent(graph.matmul(hidden, gates[2].weights), resetBias);
    past = graph.mul(reset, past);
    sum = graph.add(getInput(2), past);
  } else {
    sum = getSum(2, graph.mul(reset, hidden));
  }
  Value fresh = activate(1, sum);
  return graph.add(fresh, graph.mul(update, graph.sub(hidden, fresh)));
}

SmallVector<Value, 2> Cell::advanceLstm(Value hidden, Value cell) {
  auto gate = [&](int64_t number) {
    Value sum = getSum(number, hidden);
    return activate(0,
                    addIfPresent(sum, graph.mul(gates[number].peephole, cell)));
  };
  Value input = gate(0);
  Value forget = node.getFlag("input_forget")
                     ? graph.sub(graph.scalarLike(input, 1), input)
                     : gate(2);
  Value kept = graph.mul(forget, cell);
  cell = graph.add(kept, graph.mul(input, activate(1, getSum(3, hidden))));
  Value output = gate(1);
  return {graph.mul(output, activate(2, cell, /*clips=*/false)), cell};
}

SmallVector<Value, 2> Cell::advance(int64_t now, ArrayRef<Value> state) {
  if (node.hasFailed())
    return SmallVector<Value, 2>(state.size());
  step = now;
  batch = nn::getShape(state[0]).front();
  if (gates.size() == 4)
    return advanceLstm(state[0], state[1]);
  return {gates.size() == 3 ? advanceGru(state[0])
                            : activate(0, getSum(0, state[0]))};
}

static FailureOr<SmallVector<Activation>>
readActivations(Node &node, ArrayRef<StringRef> usual, int64_t directions) {
  struct Known {
    StringRef name;
    Activation activation;
  };
  const Known known[] = {{"Relu", {"relu"}},
                         {"Tanh", {"tanh"}},
                         {"Sigmoid", {"sigmoid"}},
                         {"Softplus", {"softplus"}},
                         {"LeakyRelu", {"leaky_relu", {0.01}}},
                         {"Elu", {"elu", {1}}},
                         {"HardSigmoid", {"HardSigmoid", {0.2, 0.5}}}};
  SmallVector<StringRef> names = node.getStrings("activations");
  size_t count = directions * usual.size();
  for (size_t index = 0; !node.hasAttribute("activations") && index < count;
       ++index)
    names.push_back(usual[index % usual.size()]);
  if (names.size() < count)
    return node.error() << "expected " << count << " activations, found "
                        << names.size();
  SmallVector<double> given[] = {node.getFloats("activation_alpha"),
                                 node.getFloats("activation_beta")};
  SmallVector<Activation> activations;
  for (StringRef name : names) {
    const Known *match = llvm::find_if(known, [&](const Known &each) {
      return each.name.equals_insensitive(name);
    });
    if (match == std::end(known))
      return node.error() << "the activation '" << name << "' is not supported";
    for (auto [parameter, values] : llvm::zip(
             activations.emplace_back(match->activation).parameters, given)) {
      if (!values.empty()) {
        parameter = values.front();
        values.erase(values.begin());
      }
    }
  }
  return activations;
}

static Results importLayer(Node &node, int64_t gates,
                           ArrayRef<StringRef> usual) {
  nn::GraphBuilder &graph = node.graph;
  StringRef order =
      node.getChoice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = order == "bidirectional" ? 2 : 1;
  // Old opsets said here whether the first output is wanted.
  node.skipAttribute("output_sequence");
  bool isBatchFirst = node.getFlag("layout");
  auto reorder = [&](Value value) {
    return isBatchFirst ? graph.transpose(value, {1, 0, 2}) : value;
  };
  FailureOr<SmallVector<Activation>> activations =
      readActivations(node, usual, directions);
  if (getRank(node[0]) != 3 || getRank(node[2]) != 3)
    return node.error() << "the input and the weights must have 3 dimensions";
  Value input = reorder(node.getWide(0));
  Shape shape = nn::getShape(input);
  Size batch = shape[1],
       size = node.getInt("hidden_size", nn::getShape(node[2]).back().getMax());
  int64_t steps = shape[0].getMax();
  if (steps < 1 || steps > kMostSteps)
    return node.error() << "the steps are unrolled, so there must be from 1 to "
                        << kMostSteps << ", found " << steps;
  Shape carried = isBatchFirst ? Shape{batch, directions, size}
                               : Shape{directions, batch, size};
  Shape expected[] = {{directions, size * gates, shape[2]},
                      {directions, size * gates, size},
                      {directions, size * gates * 2},
                      {batch},
                      carried,
                      carried,
                      {directions, size * 3}};
  for (auto [index, sizes] :
       llvm::enumerate(ArrayRef(expected).take_front(gates == 4 ? 7 : 5)))
    if (Value given = node[index + 1]; given && nn::getShape(given) != sizes)
      return node.error() << "input " << index + 1 << " must have the shape "
                          << nn::formatShape(sizes) << ", found "
                          << nn::formatType(given.getType());
  if (node.hasFailed())
    return {};

  Value zero = graph.scalarLike(input, 0),
        lengths = graph.reshape(node[4], {batch, 1});
  // A bounded sequence is filled up to its bound with steps that change
  // nothing.
  if (!shape[0].isStatic()) {
    input = graph.concat(
        {input, graph.broadcast(zero, {steps - shape[0], batch, shape[2]})}, 0);
    if (!lengths)
      lengths = graph.sizeValue(shape[0], graph.builder.getI64Type());
  }
  SmallVector<Value> outputs(steps * directions);
  SmallVector<SmallVector<Value>> finals(gates == 4 ? 2 : 1);
  for (int64_t direction : llvm::seq(directions)) {
    Cell cell(node, direction, gates,
              ArrayRef(*activations).drop_front(direction * usual.size()),
              graph.reshape(input, {batch * steps, shape[2]}));
    SmallVector<Value, 2> state;
    for (size_t index : llvm::seq(finals.size())) {
      Value first =
          graph.slice(reorder(node.getWide(5 + index)), 0, direction, 1);
      state.push_back(first ? graph.reshape(first, {batch, size})
                            : graph.broadcast(zero, {batch, size}));
    }
    for (int64_t count : llvm::seq(steps)) {
      int64_t step =
          order == "reverse" || direction == 1 ? steps - 1 - count : count;
      SmallVector<Value, 2> next = cell.advance(step, state);
      Value output = next.front();
      if (lengths) {
        Value isInside = graph.map(
            Function::Gt,
            {lengths, graph.scalarLike(lengths, static_cast<double>(step))});
        output = graph.map(Function::Select, {isInside, output, zero});
        for (auto [now, before] : llvm::zip(next, state))
          now = graph.map(Function::Select, {isInside, now, before});
      }
      outputs[step * directions + direction] = output;
      state = next;
    }
    for (auto [list, last] : llvm::zip(finals, state))
      list.push_back(last);
  }

  Value all =
      graph.reshape(graph.concat(outputs, 0), {steps, directions, batch, size});
  all = graph.slice(all, 0, 0, shape[0]);
  Results results = isBatchFirst ? graph.transpose(all, {2, 0, 1, 3}) : all;
  for (ArrayRef<Value> list : finals)
    results.push_back(reorder(
        graph.reshape(graph.concat(list, 0), {directions, batch, size})));
  return results;
}

ArrayRef<Operator> pantile::onnx::getRecurrentOperators() {
  static constexpr StringRef kLimits =
      "At most 4,096 steps; a bounded number costs as much as its bound. The "
      "activations Sigmoid, Tanh, "
      "Relu, LeakyRelu, Elu, HardSigmoid and Softplus.";
  static constexpr Operator kOperators[] = {
      {"GRU", 3,
       [](Node &node) { return importLayer(node, 3, {"Sigmoid", "Tanh"}); },
       kLimits},
      {"LSTM", 3,
       [](Node &node) {
         return importLayer(node, 4, {"Sigmoid", "Tanh", "Tanh"});
       },
       kLimits},
      {"RNN", 3, [](Node &node) { return importLayer(node, 1, {"Tanh"}); },
       kLimits},
  };
  return kOperators;
}
