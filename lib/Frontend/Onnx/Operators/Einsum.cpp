//===- Einsum.cpp - Products in Einstein's notation -----------------------===//
//
// The operands are multiplied from the left, two at a time, and each letter is
// summed over as soon as nothing after it has that letter.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

namespace {
/// A tensor with a character for each dimension. Those of an ellipsis are `0`
/// for its last, and so on upwards. They all come before the letters.
struct Term {
  std::string labels;
  Value tensor;
};
} // namespace

/// Spells out the ellipsis of `text` as `count` dimensions.
static std::optional<std::string> expand(StringRef text, int64_t count) {
  auto [before, after] = text.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha) || count < 0)
    return std::nullopt;
  std::string labels = before.str();
  while (text.contains("...") && count > 0)
    labels += static_cast<char>('0' + --count);
  return labels + after.str();
}

/// Multiplies one or two terms, and sums over the labels that are not `kept`.
static Term contract(nn::GraphBuilder &graph, ArrayRef<Term> terms,
                     const std::string &kept,
                     const std::map<char, nn::Size> &sizes) {
  std::string order = kept;
  for (const Term &term : terms)
    for (char label : term.labels)
      if (!llvm::is_contained(order, label))
        order += label;
  SmallVector<nn::Loop> loops;
  for (char label : order)
    loops.push_back({llvm::isAlpha(label)
                         ? std::string(1, label)
                         : "batch_" + std::to_string(label - '0'),
                     sizes.at(label)});
  OpBuilder &builder = graph.builder;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (const Term &term : terms) {
    SmallVector<AffineExpr> index;
    for (auto [label, size] : llvm::zip(term.labels, nn::getShape(term.tensor)))
      index.push_back(size == sizes.at(label)
                          ? builder.getAffineDimExpr(order.find(label))
                          : builder.getAffineConstantExpr(0));
    inputs.push_back(term.tensor);
    maps.push_back(
        AffineMap::get(order.size(), 0, index, builder.getContext()));
  }
  return {kept, graph.index(nn::Combiner::Sum, inputs, maps,
                            ArrayRef(loops).take_front(kept.size()),
                            ArrayRef(loops).drop_front(kept.size()),
                            [&](ValueRange elements) {
                              return elements.size() == 1
                                         ? elements[0]
                                         : graph.mul(elements[0], elements[1]);
                            })};
}

static Results importEinsum(Node &node) {
  std::string equation = node.getString("equation").str();
  llvm::erase(equation, ' ');
  FailureOr<SmallVector<Value>> inputs = node.getRest(0, /*wide=*/true);
  if (node.hasFailed())
    return {};
  auto refuse = [&] {
    return node.error() << "the equation '" << equation << "' ";
  };
  auto [left, right] = StringRef(equation).split("->");
  SmallVector<StringRef> texts;
  left.split(texts, ',');
  if (texts.size() != inputs->size())
    return refuse() << "does not have " << inputs->size() << " operands";

  SmallVector<Term> terms;
  std::map<char, nn::Size> sizes;
  for (auto [text, input] : llvm::zip(texts, *inputs)) {
    std::optional<std::string> labels =
        expand(text, getRank(input) - llvm::count_if(text, llvm::isAlpha));
    if (!labels || std::ssize(*labels) != getRank(input))
      return refuse() << "has '" << text << "' for "
                      << nn::formatType(input.getType());
    for (auto [label, size] : llvm::zip(*labels, nn::getShape(input))) {
      nn::Size &known = sizes.try_emplace(label, size).first->second;
      if (known != 1 && size != 1 && known != size)
        return refuse() << "pairs the sizes " << known.str() << " and "
                        << size.str();
      known = known == 1 ? size : known;
    }
    terms.push_back({*labels, input});
  }

  auto letters =
      llvm::make_filter_range(llvm::make_first_range(sizes), llvm::isAlpha);
  std::string implicit = "...";
  for (char letter : letters)
    if (left.count(letter) == 1)
      implicit += letter;
  std::optional<std::string> result =
      expand(left.size() == equation.size() ? implicit : right,
             std::ssize(sizes) - llvm::range_size(letters));
  if (!result || !llvm::all_of(*result, [&](char label) {
        return sizes.contains(label) && llvm::count(*result, label) == 1;
      }))
    return refuse()
           << "must name each dimension of its result once, after an operand's";

  for (; terms.size() > 2; terms.erase(terms.begin())) {
    std::string later = *result, kept;
    for (const Term &term : llvm::drop_begin(terms, 2))
      later += term.labels;
    for (char label : terms[0].labels + terms[1].labels)
      if (llvm::is_contained(later, label) && !llvm::is_contained(kept, label))
        kept += label;
    terms[1] = contract(node.graph, ArrayRef(terms).take_front(2), kept, sizes);
    if (!terms[1].tensor)
      return {};
  }
  return contract(node.graph, terms, *result, sizes).tensor;
}

ArrayRef<Operator> pantile::onnx::getEinsumOperators() {
  static constexpr Operator kOperators[] = {
      {"Einsum", 1, importEinsum,
       "Operands are multiplied in the order given."}};
  return kOperators;
}
