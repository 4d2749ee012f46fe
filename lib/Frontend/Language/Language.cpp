//===- Language.cpp - The model language's frontend -----------------------===//
//
// Parses, evaluates, and attaches what a file says beside its model: ignored
// keys and schedules.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/Language/Language.h"
#include "Evaluator.h"
#include "llvm/Support/thread.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

/// Room for `limits::kEvaluationDepth` levels, with sanitizers too. Only the
/// pages that are used take memory.
static constexpr unsigned kEvaluationStackBytes = 256U << 20;

static void appendSchedule(const ScheduleDecl &schedule, ModuleOp module) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  for (const Directive &directive : schedule.directives) {
    SmallVector<StringRef> names;
    SmallVector<int64_t> values;
    for (auto [name, value] : directive.settings) {
      names.push_back(name);
      values.push_back(value);
    }
    nn::DirectiveOp::create(builder, directive.kind.position.getLocation(),
                            schedule.target.text, directive.selector,
                            directive.kind.text, builder.getStrArrayAttr(names),
                            values);
  }
}

OwningOpRef<ModuleOp> pantile::importLanguage(llvm::SourceMgr &sources,
                                              MLIRContext *context,
                                              const LanguageOptions &options) {
  context->loadDialect<nn::NNDialect>();
  Program program(sources, context);
  if (failed(program.load()))
    return nullptr;
  OwningOpRef<ModuleOp> module;
  LogicalResult result = failure();
  // The evaluator recurses, and the caller's stack may be of any size.
  llvm::thread(std::optional(kEvaluationStackBytes), [&] {
    std::vector<size_t> kinds;
    for (bool isDone = false; !isDone;) {
      module = ModuleOp::create(program.model->name.position.getLocation());
      Evaluator evaluator(program, options, kinds,
                          program.model->name.position);
      result = evaluator.evaluateModel(*module);
      isDone = failed(result) || !evaluator.needsAnotherTry();
    }
  }).join();
  if (failed(result))
    return nullptr;

  (*module)->setAttr(nn::kIgnoreAttr,
                     Builder(context).getStrArrayAttr(program.ignored));
  for (const ScheduleDecl *schedule : program.schedules)
    appendSchedule(*schedule, *module);
  return module;
}

LogicalResult pantile::importSchedule(llvm::SourceMgr &sources,
                                      unsigned bufferId, ModuleOp module) {
  module.getContext()->loadDialect<nn::NNDialect>();
  llvm::BumpPtrAllocator arena;
  FailureOr<ArrayRef<Declaration>> declarations =
      parseFile(*sources.getMemoryBuffer(bufferId), module.getContext(), arena);
  if (failed(declarations))
    return failure();
  for (const Declaration &declaration : *declarations)
    if (!std::holds_alternative<ScheduleDecl>(declaration.node))
      return emitError(declaration.position.getLocation(),
                       "a schedule file holds only 'schedule' blocks");
  for (const Declaration &declaration : *declarations)
    appendSchedule(*std::get_if<ScheduleDecl>(&declaration.node), module);
  return success();
}

LogicalResult pantile::dumpAst(llvm::SourceMgr &sources, MLIRContext *context,
                               raw_ostream &os) {
  llvm::BumpPtrAllocator arena;
  FailureOr<ArrayRef<Declaration>> declarations = parseFile(
      *sources.getMemoryBuffer(sources.getMainFileID()), context, arena);
  if (succeeded(declarations))
    dump(*declarations, os);
  return declarations;
}
