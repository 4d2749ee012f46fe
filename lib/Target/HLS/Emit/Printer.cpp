//===- Printer.cpp - The hls dialect as C++14 -----------------------------===//
//
// The printer decides nothing. Indices and conditions are written where they are
// used, and every other value gets a name.
//
//===----------------------------------------------------------------------===//

#include "Spelling.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/Support/IndentedOstream.h"
#include "pantile/Support/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using llvm::formatv;

/// {0} is the name and {1} the prototype.
static constexpr const char *kHeader = R"(// The top function of {0}. summary.txt gives the order of each port's elements.

#ifndef PANTILE_{0}_H
#define PANTILE_{0}_H

#include <ap_axi_sdata.h>
#include <hls_stream.h>
#include <hls_vector.h>
#include <stdint.h>

// The headers in stand_in/ can give these other meanings, for testing.
#ifndef PANTILE_COUNT
typedef float f32;
#endif
#ifndef PANTILE_STREAM
#define PANTILE_STREAM(name, depth) name(#name)
#endif
#ifndef PANTILE_PROCESS
#define PANTILE_PROCESS(call) call
#define PANTILE_JOIN()
#endif

{1};

#endif
)";

namespace {
class Printer {
public:
  explicit Printer(StringRef name) : name(name) {
    for (StringRef taken : {name, StringRef("main"), StringRef("std"), StringRef("hls"), StringRef("f32")})
      globals.reserve(taken);
    for (StringRef helper : llvm::make_first_range(getHelpers()))
      globals.reserve(helper);
  }

  Sources print(ModuleOp design);

private:
  std::string getPrototype(func::FuncOp function);
  void printBlock(Block &block);
  void printStatement(Operation *op);
  void printArray(Value array, Storage storage, StringRef kind);
  void printRead(ReadOp read);
  void printWrite(WriteOp write);
  void printScalar(Operation *op);

  std::string use(Value value);
  SmallVector<std::string> use(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return use(value); });
  }
  std::string spell(Operation *op);
  std::string subscript(Value array, ValueRange indices);
  std::string declare(Value value, const Twine &hint) { return names[value] = locals.claim(hint.str()); }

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

static StringRef unwrap(StringRef expression) {
  return expression.starts_with("(") ? expression.drop_front().drop_back() : expression;
}

std::string Printer::spell(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    std::string literal = getLiteral(constant.getValue());
    return constant.getType().isF32() ? "f32(" + literal + ")" : literal;
  }
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return subscript(load.getMemref(), load.getIndices());
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return "(" + spellIndex(apply.getMap().getResult(0), use(apply.getOperands())) + ")";
  return spellScalar(op, use(op->getOperands()));
}

std::string Printer::use(Value value) {
  auto named = names.find(value);
  return named != names.end() ? named->second : spell(value.getDefiningOp());
}

std::string Printer::subscript(Value array, ValueRange indices) {
  std::string element = use(array);
  for (const std::string &index : use(indices))
    element += "[" + unwrap(index).str() + "]";
  return element;
}

void Printer::printScalar(Operation *op) {
  Value result = op->getResult(0);
  Type type = result.getType();
  if (isa<arith::ConstantOp>(op) || (result.hasOneUse() && (type.isIndex() || type.isInteger(1))))
    return;
  // A weight never changes, so it too can be read where it is used.
  if (auto load = dyn_cast<memref::LoadOp>(op); load && load.getMemref().getDefiningOp<RomOp>())
    return;
  StringRef hint = TypeSwitch<Operation *, StringRef>(op)
                       .Case([](memref::LoadOp) { return "x"; })
                       .Case([](arith::MulFOp) { return "product"; })
                       .Case([](arith::AddFOp) { return "sum"; })
                       .Default(StringRef(type.isIndex() ? "at" : "v"));
  std::string value = spell(op), variable = declare(result, hint);
  stream << "const " << getCType(type) << " " << variable << " = " << unwrap(value) << ";\n";
  if (isa<arith::AddFOp, arith::SubFOp>(op) && type.isF32())
    stream << formatv("#pragma HLS bind_op variable={0} op={1} impl={2}\n", variable,
                      isa<arith::AddFOp>(op) ? "fadd" : "fsub", kFabric.get(op) ? "fabric" : "fulldsp");
}

void Printer::printArray(Value array, Storage storage, StringRef kind) {
  bool isRegisters = storage == Storage::Registers;
  for (auto [dim, size] : llvm::enumerate(cast<MemRefType>(array.getType()).getShape()))
    if (size > 1 && (dim > 0 || isRegisters))
      stream << formatv("#pragma HLS array_partition variable={0} type=complete dim={1}\n", use(array), dim + 1);
  if (!isRegisters)
    stream << formatv("#pragma HLS bind_storage variable={0} type={1} impl={2}\n", use(array), kind, stringifyStorage(storage));
}

void Printer::printRead(ReadOp read) {
  ChannelType type = read.getChannel().getType();
  std::string word = locals.claim("word");
  stream << "const " << getWordType(type) << " " << word << " = "
         << (type.getLink() == Link::Master ? subscript(read.getChannel(), read.getIndex())
                                            : use(read.getChannel()) + (type.isPort() ? ".read().data" : ".read()"))
         << ";\n";
  for (auto [lane, element] : llvm::enumerate(read.getElements()))
    names[element] = formatv("{0}[{1}]", word, lane);
}

void Printer::printWrite(WriteOp write) {
  ChannelType type = write.getChannel().getType();
  std::string word = locals.claim("word"), channel = use(write.getChannel());
  stream << getWordType(type) << " " << word << ";\n";
  for (auto [lane, element] : llvm::enumerate(use(write.getElements())))
    stream << word << "[" << lane << "] = " << unwrap(element) << ";\n";
  if (type.getLink() == Link::Master)
    stream << subscript(write.getChannel(), write.getIndex()) << " = " << word << ";\n";
  else if (type.getLink() == Link::Fifo)
    stream << channel << ".write(" << word << ");\n";
  else
    stream << formatv("hls::axis<{0}, 0, 0, 0> {1};\n{1}.data = {2};\n{1}.keep = {1}.strb = -1;\n"
                      "{1}.last = {3} == {4};\n{5}.write({1});\n",
                      getWordType(type), locals.claim("beat"), word, use(write.getIndex()), type.getWords() - 1, channel);
}

void Printer::printStatement(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](affine::AffineForOp loop) {
        StringAttr label = kernel::kLoop.get(loop);
        stream << formatv("for (int {0} = 0; {0} < {1}; ++{0}) {{\n",
                          declare(loop.getInductionVar(), label ? label.getValue() : "i"), loop.getConstantUpperBound());
        printBlock(*loop.getBody());
      })
      .Case([&](affine::AffineIfOp guard) {
        auto conditions = llvm::map_to_vector(guard.getIntegerSet().getConstraints(), [&](AffineExpr condition) {
          return spellIndex(condition, use(guard.getOperands())) + " >= 0";
        });
        stream << "if (" << llvm::join(conditions, " && ") << ") {\n";
        printBlock(*guard.getThenBlock());
      })
      .Case([&](memref::StoreOp store) {
        stream << subscript(store.getMemref(), store.getIndices()) << " = " << unwrap(use(store.getValue())) << ";\n";
      })
      .Case([&](ReadOp read) { printRead(read); })
      .Case([&](WriteOp write) { printWrite(write); })
      .Case([&](func::CallOp call) {
        stream << formatv("PANTILE_PROCESS({0}({1}));\n", functions[call.getCallee()], llvm::join(use(call.getOperands()), ", "));
      })
      .Case([&](func::ReturnOp end) { stream << (end.getParentOp().isPublic() ? "PANTILE_JOIN();\n" : ""); })
      .Case([&](StreamOp fifo) {
        stream << formatv("hls::stream<{0}> PANTILE_STREAM({1}, {2});\n#pragma HLS stream variable={1} depth={2}\n",
                          getWordType(fifo.getType()), declare(fifo, fifo.getLabel()), fifo.getDepth());
      })
      .Case([&](RamOp ram) {
        // An array that is not static would be on the stack in C simulation.
        stream << formatv("static {0} {1}[{2:$(][)}];\n", getCType(ram.getType().getElementType()),
                          declare(ram, ram.getLabel()), llvm::iterator_range(ram.getType().getShape()));
        printArray(ram, ram.getStorage(), "ram_2p");
      })
      .Case([&](RomOp rom) {
        names[rom] = globals.claim((rom->getParentOfType<func::FuncOp>().getName() + "_" + rom.getLabel()).str());
        locals.reserve(names[rom]);
        sources.roms.emplace_back(names[rom], rom);
        printArray(rom, rom.getStorage(), "rom_1p");
      })
      .Case([&](InterfaceOp interface) {
        ChannelType type = interface.getPort().getType();
        if (type.getLink() == Link::Axis)
          stream << "#pragma HLS interface axis port=" << use(interface.getPort()) << "\n";
        else
          stream << formatv("#pragma HLS interface m_axi port={0} offset=slave bundle=gmem{1} depth={2}\n",
                            use(interface.getPort()), interface.getBundle(), type.getWords());
      })
      .Case([&](ControlOp) { stream << "#pragma HLS interface s_axilite port=return\n"; })
      .Case([&](DataflowOp) { stream << "#pragma HLS dataflow\n"; })
      .Case([&](PipelineOp pipeline) {
        stream << "#pragma HLS pipeline II=" << pipeline.getInterval() << " style=flp\n#pragma HLS loop_flatten\n";
      })
      .Case([&](DependenceOp dependence) {
        stream << formatv("#pragma HLS dependence variable={0} type=inter distance={1} dependent=true\n",
                          use(dependence.getArray()), dependence.getDistance());
      })
      .Case([](affine::AffineYieldOp) {})
      .Default([&](Operation *) { printScalar(op); });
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
    auto type = cast<ChannelType>(argument.getType());
    auto port = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), nn::kNameAttr);
    bool isOutput = function.getArgAttr(argument.getArgNumber(), kernel::kResultAttr) ||
                    llvm::any_of(argument.getUsers(), llvm::IsaPred<WriteOp>);
    std::string word = getWordType(type), variable = declare(argument, port ? port.getValue() : isOutput ? "out" : "in");
    if (type.getLink() == Link::Master)
      parameters.push_back(formatv("{0}{1} {2}[{3}]", isOutput ? "" : "const ", word, variable, type.getWords()));
    else
      parameters.push_back(formatv(type.isPort() ? "hls::stream<hls::axis<{0}, 0, 0, 0>> &{1}" : "hls::stream<{0}> &{1}", word, variable));
  }
  return "void " + functions[function.getName()] + "(\n    " + llvm::join(parameters, ",\n    ") + ")";
}

Sources Printer::print(ModuleOp design) {
  for (auto function : design.getOps<func::FuncOp>())
    functions[function.getName()] = function.isPublic() ? name.str() : globals.claim(("run_" + function.getName()).str());
  for (auto function : design.getOps<func::FuncOp>()) {
    std::string prototype = getPrototype(function);
    stream << "\n" << (function.isPublic() ? "" : "static ") << prototype << " {\n";
    printBlock(function.front());
    if (function.isPublic())
      sources.header = formatv(kHeader, name, prototype);
  }
  sources.body = formatv("// The model {0} for Vitis HLS, written by pantile.\n\n"
                         "#include \"{0}.h\"\n#include \"{0}_weights.h\"\n", name);
  for (auto [helper, definition] : getHelpers())
    if (StringRef(text).contains(helper))
      sources.body += ("\n" + definition + "\n").str();
  sources.body += text;
  return sources;
}

Sources hls::printSources(ModuleOp design, StringRef name) { return Printer(name).print(design); }
