//===- Emitter.cpp - Where evaluation puts ops and errors -----------------===//
//
// The path of a call with a label is its checkpoint key. Any other call goes by
// its function's name, below the path of its caller.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"
#include "pantile/Support/Limits.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

Emitter::Scope::Scope(Emitter &emitter, CallKind kind, StringRef name,
                      Position position, StringRef label)
    : emitter(emitter) {
  size_t outer = emitter.calls.back().owner;
  bool isInLayer = emitter.calls[outer].kind != CallKind::Function;
  emitter.calls.push_back({kind, name, position, emitter.getKey(label),
                           !label.empty(),
                           isInLayer ? outer : emitter.calls.size()});
}

Emitter::Scope::~Scope() { emitter.calls.pop_back(); }

Emitter::Emitter(Position root) : builder(root.file.getContext(), this) {
  calls.push_back({.kind = CallKind::Function, .position = root, .path = ""});
  handler = builder.getContext()->getDiagEngine().registerHandler(
      [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return failure();
        if (!firstError)
          record(diagnostic);
        return success();
      });
}

Emitter::~Emitter() {
  DiagnosticEngine &engine = builder.getContext()->getDiagEngine();
  engine.eraseHandler(handler);
  if (firstError)
    engine.emit(std::move(*firstError));
}

StringRef Emitter::getKey(StringRef label) {
  StringRef outer = calls.back().key;
  if (label.empty())
    return outer;
  steps += static_cast<int64_t>(outer.size() + label.size()) / 16;
  return outer.empty() ? strings.save(label)
                       : strings.save(outer + "." + label);
}

StringRef Emitter::makeUnique(StringRef path) {
  auto [entry, isNew] = paths.try_emplace(path, 0);
  unsigned &suffix = entry->second;
  while (!isNew)
    std::tie(entry, isNew) =
        paths.try_emplace((path + "_" + Twine(++suffix)).str(), 0);
  steps += static_cast<int64_t>(path.size()) / 16;
  return entry->getKey();
}

StringRef Emitter::getPath(size_t index) {
  Call &call = calls[index];
  if (call.path)
    return *call.path;
  if (call.hasLabel) {
    // A function has no ops of its own to tell apart.
    call.path =
        call.kind == CallKind::Function ? call.key : makeUnique(call.key);
  } else {
    StringRef outer = getPath(index - 1);
    call.path =
        makeUnique((outer + (outer.empty() ? "" : ".") + call.name).str());
  }
  return *call.path;
}

void Emitter::continueIn(nn::GraphBuilder &other) {
  builder.restoreInsertionPoint(other.builder.saveInsertionPoint());
  calls.front().kind = CallKind::Layer;
  calls.front().location = other.location;
}

nn::GraphBuilder Emitter::graph() {
  size_t index = calls.back().owner;
  Call &owner = calls[index];
  if (!owner.location)
    owner.location = nn::withPath(getPath(index), owner.position.getLocation());
  return {builder, owner.location};
}

Position Emitter::getUserPosition(Position position) const {
  for (const Call &call : llvm::reverse(calls))
    if (position.file == kPreludeName)
      position = call.position;
  return position;
}

/// Keeps the ends of a path that recursion has made long.
static std::string shorten(StringRef path) {
  constexpr size_t kEnd = 50;
  if (path.size() <= 3 * kEnd)
    return path.str();
  return (path.take_front(kEnd) + "..." + path.take_back(kEnd)).str();
}

void Emitter::record(Diagnostic &diagnostic) {
  // An op's error is at its path, which the current call knows better.
  Position position = calls.back().position;
  if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation()))
    position = {place.getFilename(), place.getLine(), place.getColumn()};
  Diagnostic &error = firstError.emplace(
      getUserPosition(position).getLocation(), DiagnosticSeverity::Error);

  size_t owner = calls.back().owner;
  if (calls[owner].kind == CallKind::Operator && !calls[owner].path)
    --owner;
  if (owner > 0)
    error << "in '" << Twine(shorten(getPath(owner))) << "': ";
  error << Twine(diagnostic.str());
  for (Diagnostic &note : diagnostic.getNotes()) {
    auto place = dyn_cast<FileLineColLoc>(note.getLocation());
    if (place && place.getFilename() != kPreludeName)
      error.attachNote(place) << Twine(note.str());
  }
  attachCalls(error);
}

void Emitter::attachCalls(Diagnostic &diagnostic) {
  constexpr size_t kMostNotes = 8;
  SmallVector<const Call *> chain;
  for (const Call &call : llvm::reverse(llvm::drop_begin(calls)))
    if (call.kind != CallKind::Operator && call.position.file != kPreludeName &&
        (call.kind == CallKind::Function ||
         call.position.getLocation() != diagnostic.getLocation()))
      chain.push_back(&call);
  for (auto [index, call] : llvm::enumerate(chain)) {
    if (index + 1 >= kMostNotes && call != chain.back())
      continue;
    Diagnostic &note = diagnostic.attachNote(call->position.getLocation());
    note << "in the call of '" << Twine(call->name) << "'";
    if (call->hasLabel)
      note << " as '" << Twine(shorten(call->key)) << "'";
    if (index >= kMostNotes)
      note << ", through " << index + 1 - kMostNotes << " more";
  }
}

LogicalResult Emitter::expectSteps(int64_t count, Position position) {
  if (count > limits::kEvaluationSteps - steps)
    return error(position) << "evaluation takes more than the limit of "
                           << limits::kEvaluationSteps << " steps";
  return success();
}

LogicalResult Emitter::spend(int64_t count, Position position) {
  if (failed(expectSteps(count, position)))
    return failure();
  steps += count;
  if (operations > limits::kOperations)
    return error(position) << "the model has more than the limit of "
                           << limits::kOperations << " operations";
  return success();
}

Object Emitter::makeList(std::vector<Object> items) {
  int64_t weight = 0;
  for (const Object &item : items) {
    if (!item)
      return {};
    weight += 1 + (item.isList() ? item.getList().weight : 0);
  }
  if (failed(spend(weight)))
    return {};
  return std::make_shared<const List>(std::move(items), weight);
}
