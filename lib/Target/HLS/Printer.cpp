//===- Printer.cpp - The hls dialect as C++14 -----------------------------===//
//
// Each op has one spelling. A pure value that is used once is written where it
// is used, and any other gets a name.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Support/IndentedOstream.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Support/Text.h"
#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include <charconv>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

/// Only those that a design calls are printed.
static constexpr std::pair<StringRef, StringRef> kHelpers[] = {
    {"floor_div",
     "static int floor_div(int a, int b) { return a / b - (a % b < 0); }"},
    {"floor_mod",
     "static int floor_mod(int a, int b) { return (a % b + b) % b; }"},
    {"max_or_nan", "template <typename T> static T max_or_nan(T a, T b) { "
                   "return a > b || a != a ? a : b; }"},
    {"min_or_nan", "template <typename T> static T min_or_nan(T a, T b) { "
                   "return a < b || a != a ? a : b; }"}};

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
  if (element.isIndex())
    return "int";
  if (element.isFloat())
    return element.isF32() ? "float" : "double";
  return element.isInteger(1)
             ? "bool"
             : llvm::formatv("int{0}_t", element.getIntOrFloatBitWidth()).str();
}

std::string hls::getLiteral(TypedAttr number) {
  if (auto integer = dyn_cast<IntegerAttr>(number)) {
    if (integer.getType().isInteger(1))
      return integer.getValue().isZero() ? "false" : "true";
    return integer.getInt() == INT64_MIN ? "INT64_MIN"
                                         : std::to_string(integer.getInt());
  }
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

namespace {
class Printer {
public:
  explicit Printer(StringRef name) : name(name) {
    for (StringRef taken : {name, StringRef("main"), StringRef("std")})
      globals.reserve(taken);
    for (StringRef helper : llvm::make_first_range(kHelpers))
      globals.reserve(helper);
  }

  Sources print(ModuleOp design);

private:
  std::string getPrototype(func::FuncOp function);
  void printBlock(Block &block);
  void printStatement(Operation *op);
  /// The text of a value, and that of the op which computes it.
  std::string use(Value value);
  std::string spell(Operation *op);
  std::string spell(AffineExpr expr, ValueRange dims, ValueRange symbols);
  std::string subscript(Value array, ValueRange indices);
  std::string declare(Value value, const Twine &hint) {
    return names[value] = locals.claim(hint.str());
  }
  std::string declareArray(Value array, const Twine &hint);

  StringRef name;
  Sources sources;
  std::string text;
  llvm::raw_string_ostream plain{text};
  raw_indented_ostream stream{plain};
  IdentifierPool globals, locals;
  DenseMap<Value, std::string> names;
  llvm::StringMap<std::string> functions;
};
} // namespace

std::string Printer::spell(AffineExpr expr, ValueRange dims,
                           ValueRange symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return std::to_string(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return use(dims[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return use(symbols[symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::string lhs = spell(binary.getLHS(), dims, symbols);
  std::string rhs = spell(binary.getRHS(), dims, symbols);
  if (expr.getKind() == AffineExprKind::Add)
    return lhs + " + " + rhs;
  if (expr.getKind() == AffineExprKind::Mul)
    return (binary.getLHS().getKind() == AffineExprKind::Add ? "(" + lhs + ")"
                                                             : lhs) +
           " * " + rhs;
  return (expr.getKind() == AffineExprKind::Mod ? "floor_mod(" : "floor_div(") +
         lhs + ", " + rhs + ")";
}

std::string Printer::spell(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return getLiteral(constant.getValue());
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return subscript(load.getMemref(), load.getIndices());
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return "(" +
           spell(apply.getMap().getResult(0), apply.getDimOperands(),
                 apply.getSymbolOperands()) +
           ")";
  StringRef key = op->getName().stripDialect();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    key = stringifyCmpIPredicate(compare.getPredicate());
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    key = stringifyCmpFPredicate(compare.getPredicate());
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value value) { return use(value); });
  operands.resize(3);
  Type first = op->getOperand(0).getType();
  std::string asUnsigned = first.isIndex()      ? "unsigned"
                           : first.isInteger(1) ? "bool"
                                                : "u" + getCType(first);
  return llvm::formatv(/*Validate=*/false, getSpellings().at(key), operands[0],
                       operands[1], operands[2],
                       getCType(op->getResult(0).getType()), asUnsigned);
}

std::string Printer::use(Value value) {
  auto named = names.find(value);
  return named != names.end() ? named->second : spell(value.getDefiningOp());
}

/// An expression that starts with a bracket is wholly inside it.
static StringRef unwrap(StringRef expression) {
  return expression.starts_with("(") ? expression.drop_front().drop_back()
                                     : expression;
}

std::string Printer::subscript(Value array, ValueRange indices) {
  std::string element = use(array);
  for (Value index : indices)
    element += "[" + unwrap(use(index)).str() + "]";
  return element;
}

std::string Printer::declareArray(Value array, const Twine &hint) {
  auto type = cast<MemRefType>(array.getType());
  std::string declaration =
      getCType(type.getElementType()) + " " + declare(array, hint);
  for (int64_t size : type.getShape())
    declaration += llvm::formatv("[{0}]", size);
  return declaration;
}

void Printer::printStatement(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](scf::ForOp loop) {
        std::string counter = declare(loop.getInductionVar(), "i");
        stream << llvm::formatv(
            "for (int {0} = {1}; {0} < {2}; {0} += {3}) {{\n", counter,
            use(loop.getLowerBound()), use(loop.getUpperBound()),
            use(loop.getStep()));
        printBlock(*loop.getBody());
      })
      .Case([&](memref::StoreOp store) {
        stream << subscript(store.getMemref(), store.getIndices()) << " = "
               << unwrap(use(store.getValue())) << ";\n";
      })
      .Case([&](func::CallOp call) {
        stream << functions[call.getCallee()] << "("
               << llvm::join(
                      llvm::map_to_vector(call.getOperands(),
                                          [&](Value v) { return use(v); }),
                      ", ")
               << ");\n";
      })
      // An array that is not static would be on the stack in C simulation.
      .Case([&](RamOp ram) {
        stream << "static " << declareArray(ram, nn::getPath(ram) + "_data")
               << ";\n";
      })
      .Case([&](RomOp rom) {
        sources.weights.resize(
            std::max<size_t>(sources.weights.size(), rom.getPrepared() + 1));
        sources.weights[rom.getPrepared()] = {
            declare(rom, nn::getPath(rom) + "_weights"), rom.getType()};
      })
      .Case([&](PortOp port) {
        stream << llvm::formatv("#pragma HLS interface m_axi port={0} "
                                "offset=slave bundle=gmem{1} depth={2}\n",
                                use(port.getArray()), port.getBundle(),
                                port.getArray().getType().getNumElements());
      })
      .Case([&](ControlOp) {
        stream << "#pragma HLS interface s_axilite port=return\n";
      })
      .Case([&](PipelineOp pipeline) {
        stream << "#pragma HLS pipeline II=" << pipeline.getInterval() << "\n";
      })
      .Case<arith::ConstantOp, func::ReturnOp, scf::YieldOp>([](auto) {})
      .Default([&](Operation *) {
        Value result = op->getResult(0);
        // Spellings with a choice in them repeat their operands.
        if (isPure(op) && result.hasOneUse() && !result.getType().isInteger())
          return;
        std::string value = spell(op);
        stream << "const " << getCType(result.getType()) << " "
               << declare(result, "v") << " = " << unwrap(value) << ";\n";
      });
}

void Printer::printBlock(Block &block) {
  stream.indent();
  for (Operation &op : block)
    printStatement(&op);
  stream.unindent() << "}\n";
}

std::string Printer::getPrototype(func::FuncOp function) {
  locals = globals;
  SmallVector<std::string> parameters;
  for (BlockArgument argument : function.getArguments()) {
    unsigned number = argument.getArgNumber();
    auto port = function.getArgAttrOfType<StringAttr>(number, nn::kNameAttr);
    bool isOutput =
        function.isPublic()
            ? function.getArgAttr(number, kernel::kResultAttr) != nullptr
            : number + 1 == function.getNumArguments();
    parameters.push_back((isOutput ? "" : "const ") +
                         declareArray(argument, port       ? port.getValue()
                                                : isOutput ? "out"
                                                           : "in"));
  }
  return "void " + functions[function.getName()] + "(" +
         llvm::join(parameters, ", ") + ")";
}

Sources Printer::print(ModuleOp design) {
  auto ordered = llvm::to_vector(design.getOps<func::FuncOp>());
  std::ranges::rotate(ordered, ordered.begin() + 1);
  for (func::FuncOp function : ordered)
    functions[function.getName()] =
        function.isPublic()
            ? name.str()
            : globals.claim(("run_" + function.getName()).str());
  for (func::FuncOp function : ordered) {
    std::string prototype = getPrototype(function);
    stream << "\n"
           << (function.isPublic() ? "" : "static ") << prototype << " {\n";
    printBlock(function.front());
    sources.header = llvm::formatv(
        "// The top function of {0}. Tensors are dense and row-major.\n\n"
        "#ifndef PANTILE_{0}_H\n#define PANTILE_{0}_H\n\n"
        "#include <stdint.h>\n\n{1};\n\n#endif\n",
        name, prototype);
  }
  sources.body = llvm::formatv(
      "// The model {0} for Vitis HLS, written by pantile.\n\n"
      "#include \"{0}.h\"\n#include \"{0}_weights.h\"\n#include <cmath>\n",
      name);
  for (auto [helper, definition] : kHelpers)
    if (StringRef(text).contains(helper))
      sources.body += ("\n" + definition + "\n").str();
  sources.body += text;
  return sources;
}

Sources hls::printSources(ModuleOp design, StringRef name) {
  return Printer(name).print(design);
}
