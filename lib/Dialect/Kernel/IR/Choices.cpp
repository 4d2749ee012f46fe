//===- Choices.cpp - Single decisions that a schedule takes ---------------===//
//
// The tuner writes directives, and must agree with the pass that applies them
// on what they select.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Support/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace pantile;

bool kernel::isContraction(nn::LoopNestOpInterface op) {
  return op->getNumOperands() > 1 && !isa<nn::AttentionOp>(*op) &&
         op.getLoopNest().hasReduction();
}

bool kernel::selects(StringRef selector, StringRef path) {
  return matchesGlob(selector, path) ||
         matchesGlob((selector + ".*").str(), path);
}

std::string kernel::getSelector(StringRef path) {
  std::string selector = path.str();
  bool isText = llvm::json::isUTF8(path);
  for (char &byte : selector)
    if (llvm::isASCII(byte) ? byte == '"' || byte == '*' || !llvm::isPrint(byte)
                            : !isText)
      byte = '?';
  return selector;
}
