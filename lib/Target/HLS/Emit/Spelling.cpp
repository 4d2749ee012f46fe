//===- Spelling.cpp - Scalar ops as C++ -----------------------------------===//
//
// The results are those of the CPU back end, NaN and overflow included.
//
//===----------------------------------------------------------------------===//

#include "Spelling.h"
#include "llvm/Support/FormatVariadic.h"
#include <charconv>

using namespace mlir;
using namespace pantile;

/// {0} to {2} are the operands, {3} is the result's type, and {4} the unsigned
/// form of the first operand's. Integers wrap, as they do on the CPU.
static const llvm::StringMap<const char *> &getSpellings() {
  static const llvm::StringMap<const char *> spellings = {
      {"addf", "({0} + {1})"},
      {"subf", "({0} - {1})"},
      {"mulf", "({0} * {1})"},
      {"divf", "({0} / {1})"},
      {"negf", "(-({0}))"},
      {"remf", "std::fmod({0}, {1})"},
      {"maximumf", "max_or_nan({0}, {1})"},
      {"minimumf", "min_or_nan({0}, {1})"},
      {"absf", "std::fabs({0})"},
      {"floor", "std::floor({0})"},
      {"ceil", "std::ceil({0})"},
      {"roundeven", "std::nearbyint({0})"},
      {"sqrt", "std::sqrt({0})"},
      {"exp", "std::exp({0})"},
      {"log", "std::log({0})"},
      {"log1p", "std::log1p({0})"},
      {"tanh", "std::tanh({0})"},
      {"erf", "std::erf({0})"},
      {"sin", "std::sin({0})"},
      {"cos", "std::cos({0})"},
      {"atan", "std::atan({0})"},
      {"powf", "std::pow({0}, {1})"},
      {"addi", "{3}(1u * {4}({0}) + {4}({1}))"},
      {"subi", "{3}(1u * {4}({0}) - {4}({1}))"},
      {"muli", "{3}(1u * {4}({0}) * {4}({1}))"},
      {"divsi", "{3}({0} / {1})"},
      {"divui", "{3}({4}({0}) / {4}({1}))"},
      {"remsi", "{3}({0} % {1})"},
      {"remui", "{3}({4}({0}) % {4}({1}))"},
      {"andi", "{3}({0} & {1})"},
      {"ori", "{3}({0} | {1})"},
      {"xori", "{3}({0} ^ {1})"},
      {"absi", "{3}({0} < 0 ? 0u - {4}({0}) : {4}({0}))"},
      {"shli", "{3}(uint64_t({0}) << ({1} & 63))"},
      {"shrsi", "{3}(int64_t({0}) >> ({1} & 63))"},
      {"shrui", "{3}(uint64_t({4}({0})) >> ({1} & 63))"},
      {"maxsi", "({0} > {1} ? {0} : {1})"},
      {"minsi", "({0} < {1} ? {0} : {1})"},
      {"maxui", "({4}({0}) > {4}({1}) ? {0} : {1})"},
      {"minui", "({4}({0}) < {4}({1}) ? {0} : {1})"},
      {"select", "({0} ? {1} : {2})"},
      {"extf", "{3}({0})"},
      {"truncf", "{3}({0})"},
      {"extsi", "{3}({0})"},
      {"extui", "{3}({4}({0}))"},
      {"trunci", "{3}({0})"},
      {"sitofp", "{3}({0})"},
      {"uitofp", "{3}({4}({0}))"},
      {"fptosi", "{3}({0})"},
      {"fptoui", "{3}(uint64_t({0}))"},
      {"index_cast", "{3}({0})"},
      {"bitcast", "same_bits<float>({0})"},
      {"float.bitcast", "same_bits<{3}, float>({0})"},
      {"bf16.extf", "{3}(same_bits<float>(uint32_t({0}) << 16))"},
      {"index.addi", "({0} + {1})"},
      {"index.subi", "({0} - {1})"},
      {"index.muli", "({0} * {1})"},
      {"index.shared", "shared_product({0}, {1})"},
      {"index.andi", "({0} & {1})"},
      {"index.shli", "({0} << {1})"},
      {"index.shrsi", "({0} >> {1})"},
      {"eq", "({0} == {1})"},
      {"ne", "({0} != {1})"},
      {"slt", "({0} < {1})"},
      {"sle", "({0} <= {1})"},
      {"sgt", "({0} > {1})"},
      {"sge", "({0} >= {1})"},
      {"ult", "({4}({0}) < {4}({1}))"},
      {"ule", "({4}({0}) <= {4}({1}))"},
      {"ugt", "({4}({0}) > {4}({1}))"},
      {"uge", "({4}({0}) >= {4}({1}))"},
      {"oeq", "({0} == {1})"},
      {"une", "({0} != {1})"},
      {"olt", "({0} < {1})"},
      {"ole", "({0} <= {1})"},
      {"ogt", "({0} > {1})"},
      {"oge", "({0} >= {1})"}};
  return spellings;
}

std::string hls::getCType(Type element) {
  if (isa<VectorType>(element))
    return "word_t";
  if (element.isIndex())
    return "int";
  // Its bits are only ever widened.
  if (element.isBF16())
    return "uint16_t";
  if (element.isFloat())
    return element.isF32() ? "f32" : "double";
  return element.isInteger(1)
             ? "bool"
             : llvm::formatv("int{0}_t", element.getIntOrFloatBitWidth()).str();
}

std::string hls::getLiteral(TypedAttr number) {
  // The only constant word is zero.
  if (isa<VectorType>(number.getType()))
    return "word_t()";
  if (auto integer = dyn_cast<IntegerAttr>(number)) {
    if (integer.getType().isInteger(1))
      return integer.getValue().isZero() ? "false" : "true";
    return integer.getInt() == INT64_MIN ? "INT64_MIN"
                                         : std::to_string(integer.getInt());
  }
  if (number.getType().isBF16())
    return std::to_string(
        cast<FloatAttr>(number).getValue().bitcastToAPInt().getZExtValue());
  double value = cast<FloatAttr>(number).getValueAsDouble();
  bool isSingle = number.getType().isF32();
  if (!std::isfinite(value))
    return getCType(number.getType()) + (std::isnan(value) ? "(NAN)"
                                         : value > 0       ? "(INFINITY)"
                                                           : "(-INFINITY)");
  char digits[32];
  std::string text(
      digits, isSingle ? std::to_chars(digits, std::end(digits),
                                       static_cast<float>(value))
                             .ptr
                       : std::to_chars(digits, std::end(digits), value).ptr);
  if (text.find_first_of(".e") == std::string::npos)
    text += ".0";
  return isSingle ? text + "f" : text;
}

std::string hls::getWordType(ChannelType channel) {
  if (isa<VectorType>(channel.getElement()))
    return getCType(channel.getElement());
  return llvm::formatv("hls::vector<{0}, {1}>", getCType(channel.getElement()),
                       channel.getWidth());
}

std::string hls::spellScalar(Operation *op, SmallVector<std::string> operands) {
  StringRef key = op->getName().stripDialect();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    key = stringifyCmpIPredicate(compare.getPredicate());
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    key = stringifyCmpFPredicate(compare.getPredicate());
  operands.resize(3);
  Type first = op->getOperand(0).getType();
  // Some ops have a form of their own for a type. Indices do not overflow, so
  // they need no casts.
  bool isShared =
      isa<arith::MulIOp>(op) && !op->getBlock()->getOps<ShareOp>().empty();
  std::string own = ((first.isIndex()   ? "index."
                      : first.isBF16()  ? "bf16."
                      : first.isFloat() ? "float."
                                        : "") +
                     (isShared ? "shared" : key))
                        .str();
  if (getSpellings().contains(own))
    key = own;
  std::string asUnsigned = first.isIndex()      ? "unsigned"
                           : first.isInteger(1) ? "bool"
                                                : "u" + getCType(first);
  return llvm::formatv(/*Validate=*/false, getSpellings().at(key), operands[0],
                       operands[1], operands[2],
                       getCType(op->getResult(0).getType()), asUnsigned);
}

std::string hls::spellIndex(AffineExpr expr, ArrayRef<std::string> dims,
                            bool isPositive) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return std::to_string(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return dims[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::string lhs = spellIndex(binary.getLHS(), dims, isPositive),
              rhs = spellIndex(binary.getRHS(), dims, isPositive);
  if (expr.getKind() == AffineExprKind::Add)
    return rhs[0] == '-' ? lhs + " - " + rhs.substr(1) : lhs + " + " + rhs;
  std::string operand =
      binary.getLHS().getKind() == AffineExprKind::Add ? "(" + lhs + ")" : lhs;
  if (expr.getKind() == AffineExprKind::Mul)
    return rhs == "-1" ? "-" + operand
                       : (binary.getRHS().getKind() == AffineExprKind::Add
                              ? "(" + rhs + ")"
                              : rhs) +
                             " * " + operand;
  // Powers of two need no divider, and round down for negative numbers too.
  int64_t divisor = cast<AffineConstantExpr>(binary.getRHS()).getValue();
  bool isRest = expr.getKind() == AffineExprKind::Mod;
  if (expr.getKind() == AffineExprKind::CeilDiv)
    return spellIndex((binary.getLHS() + (divisor - 1)).floorDiv(divisor), dims,
                      isPositive);
  if (isPositive)
    return llvm::formatv("({0} {1} {2})", operand, isRest ? "%" : "/", divisor);
  if (llvm::isPowerOf2_64(divisor))
    return llvm::formatv("({0} {1} {2})", operand, isRest ? "&" : ">>",
                         isRest ? divisor - 1 : llvm::Log2_64(divisor));
  return llvm::formatv("{0}({1}, {2})", isRest ? "floor_mod" : "floor_div", lhs,
                       divisor);
}
