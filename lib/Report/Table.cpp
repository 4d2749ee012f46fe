//===- Table.cpp - Rows of figures ----------------------------------------===//
//
// Nothing here depends on the locale, so a report is the same everywhere.
//
//===----------------------------------------------------------------------===//

#include "pantile/Report/Table.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Unicode.h"
#include <cmath>

using namespace llvm;
using namespace pantile;
using namespace pantile::report;

Cell report::formatFixed(double value, unsigned decimals) {
  std::string text;
  raw_string_ostream(text) << format("%.*f", decimals, value);
  return {text, value};
}

Cell report::formatCount(double value) {
  Cell cell = formatFixed(value, 0);
  for (auto end = std::ssize(cell.text) - 3; end > (value < 0); end -= 3)
    cell.text.insert(end, ",");
  return cell;
}

Cell report::formatPercent(double fraction) {
  return {formatFixed(100 * fraction, 1).text + "%", fraction};
}

Cell report::formatQuantity(double value, StringRef unit) {
  static constexpr const char *kPrefixes[] = {"p", "n", "u", "m", "", "k",
                                              "M", "G", "T", "P", "E"};
  // What would round up to 1000 takes the next prefix.
  double power =
      value > 0
          ? std::clamp(std::floor(std::log10(value / 0.99995) / 3), -4.0, 6.0)
          : 0;
  return {formatv("{0} {1}{2}", format("%.4g", value / std::pow(1000, power)),
                  kPrefixes[static_cast<int>(power) + 4], unit),
          value};
}

/// Names come from a model, and must not steer the terminal.
static std::string toPrintable(StringRef text) {
  std::string printable = json::isUTF8(text) ? text.str() : json::fixUTF8(text);
  if (sys::unicode::columnWidthUTF8(printable) < 0)
    for (char &byte : printable)
      if (byte < ' ' || byte > '~')
        byte = '?';
  return printable;
}

void Table::print(raw_ostream &stream) const {
  std::vector<std::vector<Cell>> lines = {{headings.begin(), headings.end()}};
  append_range(lines, rows);
  append_range(lines, footer);
  std::vector<int> widths(headings.size());
  std::vector<char> hasValues(headings.size());
  for (std::vector<Cell> &line : lines) {
    for (auto [cell, width, hasValue] : zip(line, widths, hasValues)) {
      cell.text = toPrintable(cell.text);
      width = std::max(width, sys::unicode::columnWidthUTF8(cell.text));
      hasValue |= cell.value.has_value();
    }
  }
  for (const std::vector<Cell> &line : lines) {
    std::string text;
    for (auto [cell, width, hasValue] : zip(line, widths, hasValues)) {
      std::string gap(width - sys::unicode::columnWidthUTF8(cell.text), ' ');
      text += (hasValue ? gap + cell.text : cell.text + gap) + "  ";
    }
    stream << StringRef(text).rtrim() << "\n";
  }
}
