//===- InputSizes.cpp - The dynamic sizes that inputs have ----------------===//
//
// Compiled code trusts the sizes of its buffers, so each input is held to its
// declared shape here. A manifest has that shape only as text.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Manifest.h"
#include "pantile/Support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace pantile;

using DynamicSizes = ArrayRef<Manifest::DynamicSize>;

/// The position of a size, or `sizes.size()`.
static size_t findSize(DynamicSizes sizes, StringRef name) {
  return find_if(sizes,
                 [&](const Manifest::DynamicSize &size) {
                   return size.name == name;
                 }) -
         sizes.begin();
}

namespace {
/// Works out a size as `nn::Size::str` spells it. Other text gives nothing.
struct SizeReader {
  using Number = std::optional<int64_t>;

  /// sum ::= product ((' + ' | ' - ') product)*
  Number readSum() {
    Number sum = readProduct();
    while (sum) {
      bool adds = rest.consume_front(" + ");
      if (!adds && !rest.consume_front(" - "))
        break;
      Number term = readProduct();
      sum = !term  ? term
            : adds ? checkedAdd(*sum, *term)
                   : checkedSub(*sum, *term);
    }
    return sum;
  }

  /// product ::= ['-'] operand [(' * ' | ' / ' | ' % ') operand]
  Number readProduct() {
    bool isNegative = rest.consume_front("-");
    Number lhs = readOperand();
    if (lhs && isNegative)
      lhs = checkedMul<int64_t>(*lhs, -1);
    StringRef op = rest.take_front(3);
    if (!lhs || !is_contained({" * ", " / ", " % "}, op))
      return lhs;
    rest.consume_front(op);
    Number rhs = readOperand();
    if (!rhs || op == " * ")
      return rhs ? checkedMul(*lhs, *rhs) : rhs;
    if (*rhs < 1)
      return std::nullopt;
    return op == " / " ? divideFloorSigned(*lhs, *rhs) : mod(*lhs, *rhs);
  }

  /// operand ::= integer | name | '(' sum ')'
  Number readOperand() {
    if (rest.consume_front("(")) {
      Number sum =
          ++brackets <= limits::kNestingDepth ? readSum() : std::nullopt;
      return rest.consume_front(")") ? sum : std::nullopt;
    }
    StringRef word = rest.substr(0, rest.find_first_of(" )"));
    rest.consume_front(word);
    if (int64_t number = 0; to_integer(word, number, 10))
      return number;
    size_t position = findSize(sizes, word);
    return position < values.size() ? Number(values[position]) : std::nullopt;
  }

  StringRef rest;
  DynamicSizes sizes;
  ArrayRef<int64_t> values;
  int brackets = 0;
};
} // namespace

/// Checks one dimension of an input, and records in `values` a size that it is
/// the first to have. After a mismatch, returns what to add to the input's
/// type.
static std::optional<std::string>
matchDimension(StringRef declared, int64_t most, int64_t actual,
               DynamicSizes sizes, MutableArrayRef<int64_t> values) {
  if (size_t position = findSize(sizes, declared); position < sizes.size()) {
    const Manifest::DynamicSize &size = sizes[position];
    if (actual < size.min || actual > size.max)
      return formatv(" with {0} from {1} to {2}", declared, size.min, size.max);
    if (values[position] >= 0 && values[position] != actual)
      return formatv(" with {0} = {1} as before", declared, values[position]);
    values[position] = actual;
    return std::nullopt;
  }
  if (all_of(declared, isDigit))
    return actual == most ? std::nullopt : std::optional("");
  // An expression names only sizes that earlier dimensions have given.
  int64_t expected =
      SizeReader{declared, sizes, values}.readSum().value_or(most);
  if (actual != expected)
    return formatv(" with {0} = {1}", declared, expected);
  return std::nullopt;
}

Expected<SmallVector<int64_t>>
Manifest::findSizes(ArrayRef<Tensor> tensors) const {
  if (tensors.size() != inputs.size())
    return createStringError(formatv("the model takes {0} inputs, got {1}",
                                     inputs.size(), tensors.size()));
  SmallVector<int64_t> values(sizes.size(), -1);
  for (auto [port, tensor] : zip(inputs, tensors)) {
    auto mismatch = [&](const Twine &detail) {
      return createStringError(
          "input '" + port.name + "' must be " + port.formatType() + detail +
          ", got " +
          pantile::formatType(tensor.getElementType(), tensor.getShape()));
    };
    if (tensor.getElementType() != port.type ||
        tensor.getShape().size() != port.shape.size())
      return mismatch("");
    for (auto [declared, most, actual] :
         zip(port.shape, port.maxShape, tensor.getShape()))
      if (auto detail = matchDimension(declared, most, actual, sizes, values))
        return mismatch(*detail);
  }
  return values;
}
