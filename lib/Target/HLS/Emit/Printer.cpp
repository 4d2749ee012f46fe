//===- Printer.cpp - The hls dialect as C++14 -----------------------------===//
//
// The printer decides nothing. Indices and conditions are written where they
// are used, and every other value gets a name.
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

/// {0} is the name, {1} the prototype, and {2} the type of a word.
static constexpr const char *kHeader =
    R"(// The top function of {0}. summary.txt gives the order of each port's elements.

#ifndef PANTILE_{0}_H
#define PANTILE_{0}_H

#include <ap_axi_sdata.h>
#include <ap_int.h>
#include <cmath>
#include <hls_stream.h>
#include <hls_vector.h>
#include <stdint.h>

typedef ap_int<4> int4_t;

// The headers in stand_in/ can give these other meanings, for testing.
#ifndef PANTILE_COUNT
typedef float f32;
template <typename Word> using m_axi = Word *;
#endif
#ifndef PANTILE_STREAM
#define PANTILE_STREAM(name, depth) name(#name)
#endif
#ifndef PANTILE_PROCESS
#define PANTILE_PROCESS(call) call
#define PANTILE_JOIN()
#endif
// A dataflow region has no static arrays, and a simulation has a small stack.
#ifdef __SYNTHESIS__
#define PANTILE_BUFFER
#else
#define PANTILE_BUFFER static
#endif
{2}
{1};

#endif
)";

namespace {
class Printer {
public:
  explicit Printer(StringRef name) : name(name) {
    for (StringRef taken :
         {name, StringRef("main"), StringRef("std"), StringRef("hls"),
          StringRef("f32"), StringRef("int4_t"), StringRef("ap_int"),
          StringRef("word_t"), StringRef("m_axi")})
      globals.reserve(taken);
    for (StringRef helper : llvm::make_first_range(getHelpers()))
      globals.reserve(helper);
  }

  Sources print(ModuleOp design);

private:
  std::string getPrototype(func::FuncOp function);
  /// Prints the statements, indented, and what `finish` adds.
  void printBlock(Block &block, StringRef end = "}",
                  function_ref<void()> finish = nullptr);
  void printStatement(Operation *op);
  void printArray(Value array, Storage storage, StringRef kind);
  void printRead(ReadOp read);
  void printWrite(WriteOp write);
  void printScalar(Operation *op);
  void printCall(func::CallOp call);
  void printChoice(scf::IfOp choice);
  void printLanes(LanesOp lanes);
  void printWalk(WalkOp walk);
  void printTable(TableOp table);

  std::string use(Value value);
  SmallVector<std::string> use(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return use(value); });
  }
  std::string spell(Operation *op);
  std::string subscript(Value array, ValueRange indices);
  std::string declare(Value value, const Twine &hint) {
    return names[value] = locals.claim(hint.str());
  }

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
  return expression.starts_with("(") ? expression.drop_front().drop_back()
                                     : expression;
}

/// The unsigned integer that is as wide as `type`.
static std::string getBitsType(Type type) {
  return formatv("uint{0}_t", getBits(type));
}

static StringRef getPlainType(Type type) {
  return type.isF32() ? "float" : "double";
}

std::string Printer::spell(Operation *op) {
  if (auto element = dyn_cast<ElementOp>(op)) {
    Type type = element.getType();
    if (type.isInteger(4))
      return formatv("get_half_byte({0}, {1})", use(element.getWord()),
                     unwrap(use(element.getIndex())));
    std::string bits =
        formatv("get_element<{0}>({1}, {2})", getBitsType(type),
                use(element.getWord()), unwrap(use(element.getIndex())));
    return type.isFloat() && !type.isBF16()
               ? formatv("same_bits<{0}>({1})", getPlainType(type), bits).str()
               : getCType(type) + "(" + bits + ")";
  }
  if (isa<ShiftOp, SpliceOp>(op))
    return formatv("{0}_words<{1}>({2})", op->getName().stripDialect(),
                   op->getAttrOfType<IntegerAttr>("granule").getInt(),
                   llvm::join(use(op->getOperands()), ", "));
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    std::string literal = getLiteral(constant.getValue());
    return constant.getType().isF32() ? "f32(" + literal + ")" : literal;
  }
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return subscript(load.getMemref(), load.getIndices());
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return "(" +
           spellIndex(apply.getMap().getResult(0), use(apply.getOperands())) +
           ")";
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
  bool isBrief =
      type.isIndex() || type.isInteger(1) || isa<CastOpInterface>(op);
  if (isa<arith::ConstantOp>(op) || result.use_empty() ||
      (isBrief && result.hasOneUse() && !isa<arith::MulIOp>(op) &&
       (op->getBlock() == result.user_begin()->getBlock() ||
        op->getParentOfType<affine::AffineForOp>())))
    return;
  // A weight never changes, so it too can be read where it is used.
  if (auto load = dyn_cast<memref::LoadOp>(op);
      load && load.getMemref().getDefiningOp<RomOp>())
    return;
  StringRef hint =
      TypeSwitch<Operation *, StringRef>(op)
          .Case<memref::LoadOp, ElementOp>(
              [&](auto) { return isa<VectorType>(type) ? "word" : "x"; })
          .Case<arith::MulFOp, arith::MulIOp>([](auto) { return "product"; })
          .Case([](arith::AddFOp) { return "sum"; })
          .Default(StringRef(type.isIndex() ? "at" : "v"));
  std::string value = spell(op), variable = declare(result, hint);
  stream << "const " << getCType(type) << " " << variable << " = "
         << unwrap(value) << ";\n";
  if (isa<arith::AddFOp, arith::SubFOp>(op) && type.isF32())
    stream << formatv("#pragma HLS bind_op variable={0} op={1} impl={2}\n",
                      variable, isa<arith::AddFOp>(op) ? "fadd" : "fsub",
                      kFabric.get(op) ? "fabric" : "fulldsp");
  if (isa<arith::MulIOp>(op) && !type.isIndex())
    stream << formatv(
        "#pragma HLS bind_op variable={0} op=mul impl={1}\n", variable,
        getCore(op, Platform()).resources.dsp > 0 ? "dsp" : "fabric");
}

void Printer::printCall(func::CallOp call) {
  std::string text = formatv("{0}({1})", functions[call.getCallee()],
                             llvm::join(use(call.getOperands()), ", "));
  if (call->getBlock()->getOps<DataflowOp>().empty()) {
    stream << text << ";\n";
    return;
  }
  stream << "PANTILE_PROCESS(" << text << ");\n";
  // A buffer is whole before its reader starts.
  bool fillsBuffer = llvm::any_of(call.getOperands(), [&](Value operand) {
    return operand.getDefiningOp<PingPongOp>() &&
           llvm::any_of(operand.getUsers(), [&](Operation *user) {
             return call->isBeforeInBlock(user);
           });
  });
  if (fillsBuffer || call->getNextNode()->hasTrait<OpTrait::IsTerminator>())
    stream << "PANTILE_JOIN();\n";
}

/// The other branch holds nothing, and gives the results their first values.
void Printer::printChoice(scf::IfOp choice) {
  SmallVector<std::pair<Value, Value>> changes;
  for (OpResult result : choice.getResults()) {
    Value changed = choice.thenYield().getOperand(result.getResultNumber()),
          kept = choice.elseYield().getOperand(result.getResultNumber());
    std::string before = use(kept);
    if (changed == kept) {
      names[result] = before;
      continue;
    }
    stream << getCType(result.getType()) << " " << declare(result, "word")
           << " = " << before << ";\n";
    changes.emplace_back(result, changed);
  }
  stream << "if (" << unwrap(use(choice.getCondition())) << ") {\n";
  printBlock(*choice.thenBlock(), "}", [&] {
    for (auto [result, changed] : changes)
      stream << use(result) << " = " << unwrap(use(changed)) << ";\n";
  });
}

void Printer::printLanes(LanesOp lanes) {
  if (StringRef path = nn::getPath(lanes); !path.empty())
    stream << "// As in " << escapeForComment(path) << ".\n";
  for (Value result : lanes.getResults())
    stream << "word_t " << declare(result, "lanes") << " = word_t();\n";
  std::string lane = declare(lanes.getBody()->getArgument(0), "lane");
  stream << formatv(
      "for (int {0} = 0; {0} < {1}; ++{0}) {{\n  #pragma HLS unroll\n", lane,
      lanes.getCount());
  printBlock(*lanes.getBody(), "}", [&] {
    for (auto [word, element] :
         llvm::zip(lanes.getResults(),
                   lanes.getBody()->getTerminator()->getOperands())) {
      Type type = element.getType();
      stream << formatv(
          "set_element({0}, {1}, {2});\n", use(word), lane,
          type.isFloat()
              ? formatv("same_bits<{0}, {1}>({2})", getBitsType(type),
                        getPlainType(type), unwrap(use(element)))
                    .str()
              : formatv("{0}({1})", getBitsType(type), unwrap(use(element)))
                    .str());
    }
  });
}

void Printer::printWalk(WalkOp walk) {
  size_t levels = walk.getTrips().size(), count = walk.getStarts().size();
  std::string trips = locals.claim("trips"), strides = locals.claim("strides"),
              counters = locals.claim("counters"),
              cursors = locals.claim("cursors");
  auto list = [&](ValueRange values) { return llvm::join(use(values), ", "); };
  stream << formatv(
      "const int {0}[{1}] = {{{2}};\nconst int {3}[{4}][{1}] = {{\n", trips,
      levels, list(walk.getTrips()), strides, count);
  for (size_t cursor : llvm::seq(count))
    stream << "    {" << list(walk.getStrides().slice(cursor * levels, levels))
           << "},\n";
  stream << formatv("};\nint {0}[{1}] = {{}, {2}[{3}][{1}];\n", counters,
                    levels, cursors, count);
  for (const std::string &array : {trips, strides, counters, cursors})
    stream << "#pragma HLS array_partition variable=" << array
           << " type=complete dim=0\n";
  std::string level = locals.claim("level");
  stream << formatv(
      "for (int {0} = 0; {0} < {1}; ++{0}) {{\n  #pragma HLS unroll\n", level,
      levels);
  for (auto [cursor, start] : llvm::enumerate(walk.getStarts()))
    stream << formatv("  {0}[{1}][{2}] = {3};\n", cursors, cursor, level,
                      unwrap(use(start)));
  stream << "}\ndo {\n";
  for (auto [cursor, label] :
       llvm::zip(walk.getBody()->getArguments(),
                 walk.getLabels().getAsValueRange<StringAttr>()))
    if (!cursor.use_empty())
      stream << formatv("  const int {0} = {1}[{2}][{3}];\n",
                        declare(cursor, label), cursors, cursor.getArgNumber(),
                        levels - 1);
  printBlock(*walk.getBody(),
             formatv("} while (advance_loops({0}, {1}, {2}, {3}));", counters,
                     trips, cursors, strides)
                 .str());
}

void Printer::printTable(TableOp table) {
  std::string variable = declare(table, table.getLabel()),
              array = locals.claim(variable + "_table");
  stream << formatv(
      "static const int {0}[] = {{{1}};\nconst int {2} = {0}[{3}];\n", array,
      llvm::join(llvm::map_range(table.getValues(), llvm::itostr), ", "),
      variable, use(table.getLayer()));
}

void Printer::printArray(Value array, Storage storage, StringRef kind) {
  bool isRegisters = storage == Storage::Registers;
  for (auto [dim, size] :
       llvm::enumerate(cast<MemRefType>(array.getType()).getShape()))
    if (size > 1 && (dim > 0 || isRegisters))
      stream << formatv(
          "#pragma HLS array_partition variable={0} type=complete dim={1}\n",
          use(array), dim + 1);
  if (!isRegisters)
    stream << formatv(
        "#pragma HLS bind_storage variable={0} type={1} impl={2}\n", use(array),
        kind, stringifyStorage(storage));
}

void Printer::printRead(ReadOp read) {
  ChannelType type = read.getChannel().getType();
  std::string word = locals.claim("word");
  stream << (read->use_empty()
                 ? "static_cast<void>("
                 : "const " + getWordType(type) + " " + word + " = ")
         << (type.getLink() == Link::Master
                 ? subscript(read.getChannel(), read.getIndex())
                 : use(read.getChannel()) +
                       (type.isPort() ? ".read().data" : ".read()"))
         << (read->use_empty() ? ");\n" : ";\n");
  for (auto [lane, element] : llvm::enumerate(read.getElements()))
    names[element] = isa<VectorType>(element.getType())
                         ? word
                         : formatv("{0}[{1}]", word, lane).str();
}

void Printer::printWrite(WriteOp write) {
  ChannelType type = write.getChannel().getType();
  bool isWhole = isa<VectorType>(type.getElement());
  std::string word = isWhole ? use(write.getElements().front())
                             : locals.claim("word"),
              channel = use(write.getChannel());
  if (!isWhole) {
    stream << getWordType(type) << " " << word << ";\n";
    for (auto [lane, element] : llvm::enumerate(use(write.getElements())))
      stream << word << "[" << lane << "] = " << unwrap(element) << ";\n";
  }
  if (type.getLink() == Link::Master)
    stream << subscript(write.getChannel(), write.getIndex()) << " = " << word
           << ";\n";
  else if (type.getLink() == Link::Fifo)
    stream << channel << ".write(" << word << ");\n";
  else
    stream << formatv("hls::axis<{0}, 0, 0, 0> {1};\n{1}.data = {2};\n{1}.keep "
                      "= {1}.strb = -1;\n"
                      "{1}.last = {3} == {4};\n{5}.write({1});\n",
                      getWordType(type), locals.claim("beat"), word,
                      use(write.getIndex()), type.getWords() - 1, channel);
}

void Printer::printStatement(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](affine::AffineForOp loop) {
        StringAttr label = kernel::kLoop.get(loop);
        stream << formatv(
            "for (int {0} = 0; {0} < {1}; ++{0}) {{\n",
            declare(loop.getInductionVar(), label ? label.getValue() : "i"),
            loop.getConstantUpperBound());
        printBlock(*loop.getBody());
      })
      .Case([&](affine::AffineIfOp guard) {
        auto conditions = llvm::map_to_vector(
            guard.getIntegerSet().getConstraints(), [&](AffineExpr condition) {
              return spellIndex(condition, use(guard.getOperands())) + " >= 0";
            });
        stream << "if (" << llvm::join(conditions, " && ") << ") {\n";
        printBlock(*guard.getThenBlock());
      })
      .Case([&](memref::StoreOp store) {
        stream << subscript(store.getMemref(), store.getIndices()) << " = "
               << unwrap(use(store.getValue())) << ";\n";
      })
      .Case([&](ReadOp read) { printRead(read); })
      .Case([&](WriteOp write) { printWrite(write); })
      .Case([&](func::CallOp call) { printCall(call); })
      .Case([&](scf::IfOp choice) { printChoice(choice); })
      .Case([&](LanesOp lanes) { printLanes(lanes); })
      .Case([&](WalkOp walk) { printWalk(walk); })
      .Case([&](TableOp table) { printTable(table); })
      .Case([&](scf::ForOp loop) {
        StringAttr label = kernel::kLoop.get(loop);
        std::string bound = use(loop.getUpperBound());
        stream << formatv(
            "for (int {0} = 0; {0} < {1}; ++{0}) {{\n",
            declare(loop.getInductionVar(), label ? label.getValue() : "i"),
            bound);
        printBlock(*loop.getBody());
      })
      .Case([&](PingPongOp buffer) {
        stream << formatv("PANTILE_BUFFER word_t {0}[{1:$(][)}];\n",
                          declare(buffer, buffer.getLabel()),
                          llvm::iterator_range(buffer.getType().getShape()));
        printArray(buffer, buffer.getStorage(), "ram_t2p");
      })
      .Case([&](StreamOp fifo) {
        stream << formatv("hls::stream<{0}> PANTILE_STREAM({1}, {2});\n#pragma "
                          "HLS stream variable={1} depth={2}\n",
                          getWordType(fifo.getType()),
                          declare(fifo, fifo.getLabel()), fifo.getDepth());
        stream << formatv(
            "#pragma HLS bind_storage variable={0} type=fifo impl={1}\n",
            use(fifo),
            isShiftRegister(static_cast<int64_t>(fifo.getDepth()),
                            fifo.getType().getBits())
                ? "srl"
                : "bram");
      })
      .Case([&](RamOp ram) {
        // An array that is not static would be on the stack in C simulation.
        stream << formatv("static {0} {1}[{2:$(][)}];\n",
                          getCType(ram.getType().getElementType()),
                          declare(ram, ram.getLabel()),
                          llvm::iterator_range(ram.getType().getShape()));
        printArray(ram, ram.getStorage(), "ram_2p");
      })
      .Case([&](RomOp rom) {
        names[rom] =
            globals.claim((rom->getParentOfType<func::FuncOp>().getName() +
                           "_" + rom.getLabel())
                              .str());
        locals.reserve(names[rom]);
        sources.roms.emplace_back(names[rom], rom);
        printArray(rom, rom.getStorage(), "rom_1p");
      })
      .Case([&](InterfaceOp interface) {
        ChannelType type = interface.getPort().getType();
        if (type.getLink() == Link::Axis)
          stream << "#pragma HLS interface axis port="
                 << use(interface.getPort()) << "\n";
        else
          stream << formatv("#pragma HLS interface m_axi port={0} offset=slave "
                            "bundle=gmem{1} depth={2}\n",
                            use(interface.getPort()), interface.getBundle(),
                            type.getWords());
      })
      .Case([&](ControlOp control) {
        for (const std::string &size : use(control.getSizes()))
          stream << "#pragma HLS interface s_axilite port=" << size << "\n";
        stream << "#pragma HLS interface s_axilite port=return\n";
      })
      .Case([&](SequentialOp) { stream << "#pragma HLS pipeline off\n"; })
      .Case([&](ShareOp share) {
        if (!share->getBlock()->getOps<arith::MulIOp>().empty())
          stream << "#pragma HLS allocation function instances=shared_product "
                    "limit=1\n";
      })
      .Case([&](DataflowOp) { stream << "#pragma HLS dataflow\n"; })
      .Case([&](PipelineOp pipeline) {
        stream << "#pragma HLS pipeline II=" << pipeline.getInterval()
               << " style=flp\n";
        if (isa<affine::AffineForOp>(pipeline->getParentOp()->getParentOp()))
          stream << "#pragma HLS loop_flatten\n";
      })
      .Case([&](DependenceOp dependence) {
        stream << formatv("#pragma HLS dependence variable={0} type=inter "
                          "distance={1} dependent=true\n",
                          use(dependence.getArray()), dependence.getDistance());
      })
      .Case<affine::AffineYieldOp, scf::YieldOp, YieldOp, func::ReturnOp>(
          [](auto) {})
      .Default([&](Operation *) { printScalar(op); });
}

void Printer::printBlock(Block &block, StringRef end,
                         function_ref<void()> finish) {
  stream.indent();
  for (Operation &op : block)
    printStatement(&op);
  if (finish)
    finish();
  stream.unindent() << end << "\n";
}

std::string Printer::getPrototype(func::FuncOp function) {
  locals = globals;
  SmallVector<std::string> parameters;
  for (BlockArgument argument : function.getArguments()) {
    auto label = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                       nn::kNameAttr);
    bool isOutput = llvm::any_of(argument.getUsers(), llvm::IsaPred<WriteOp>);
    std::string variable = argument.use_empty()
                               ? ""
                               : declare(argument, label      ? label.getValue()
                                                   : isOutput ? "out"
                                                              : "in");
    if (auto type = dyn_cast<ChannelType>(argument.getType()))
      parameters.push_back(
          formatv(type.getLink() == Link::Master ? "m_axi<{0}> {1}"
                  : type.isPort() ? "hls::stream<hls::axis<{0}, 0, 0, 0>> &{1}"
                                  : "hls::stream<{0}> &{1}",
                  getWordType(type), variable));
    else if (auto array = dyn_cast<MemRefType>(argument.getType()))
      parameters.push_back(formatv("word_t {0}[{1:$(][)}]", variable,
                                   llvm::iterator_range(array.getShape())));
    else
      parameters.push_back("int " + variable);
  }
  return "void " + functions[function.getName()] + "(\n    " +
         llvm::join(parameters, ",\n    ") + ")";
}

Sources Printer::print(ModuleOp design) {
  for (auto function : design.getOps<func::FuncOp>())
    functions[function.getName()] =
        function.isPublic()
            ? name.str()
            : globals.claim(("run_" + function.getName()).str());
  for (auto function : design.getOps<func::FuncOp>()) {
    std::string prototype = getPrototype(function);
    stream << "\n"
           << (function.isPublic() ? "" : "static ") << prototype << " {\n";
    printBlock(function.front());
    if (!function.isPublic())
      continue;
    auto word = dyn_cast<VectorType>(
        cast<ChannelType>(function.getArgumentTypes().front()).getElement());
    sources.header =
        formatv(kHeader, name, prototype,
                word ? formatv("\ntypedef hls::vector<uint32_t, {0}> word_t;\n",
                               word.getNumElements())
                           .str()
                     : "");
  }
  sources.body = formatv("// The model {0} for Vitis HLS, written by "
                         "pantile.\n\n#include \"{0}.h\"\n",
                         name);
  if (!sources.roms.empty())
    sources.body += formatv("#include \"{0}_weights.h\"\n", name);
  for (auto [helper, definition] : getHelpers())
    if (StringRef(text).contains(helper))
      sources.body += ("\n" + definition + "\n").str();
  sources.body += text;
  return sources;
}

Sources hls::printSources(ModuleOp design, StringRef name) {
  return Printer(name).print(design);
}
