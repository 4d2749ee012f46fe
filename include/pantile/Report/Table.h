//===- Table.h - Rows of figures --------------------------------*- C++ -*-===//
//
// The same table goes to a terminal and into a page, so each figure is spelt
// in one place.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_REPORT_TABLE_H
#define PANTILE_REPORT_TABLE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"
#include <optional>
#include <string>
#include <vector>

namespace pantile::report {

struct Cell {
  Cell(std::string text = "", std::optional<double> value = std::nullopt)
      : text(std::move(text)), value(value) {}
  Cell(const char *text) : text(text) {}

  std::string text;
  /// A cell with a value is aligned to the right, and sorts by it.
  std::optional<double> value;
};

/// `1,753,088`
Cell formatCount(double value);
/// `131.89`
Cell formatFixed(double value, unsigned decimals = 2);
/// `12.5%` for 0.125.
Cell formatPercent(double fraction);
/// Four digits and an SI prefix: `1.935 TB/s`, `14.82 us`.
Cell formatQuantity(double value, llvm::StringRef unit);

struct Table {
  std::vector<std::string> headings;
  std::vector<std::vector<Cell>> rows;
  /// Rows, such as a total, that stay below the others however they are sorted.
  std::vector<std::vector<Cell>> footer;

  /// Aligns the columns with spaces. Control characters become `?`.
  void print(llvm::raw_ostream &stream) const;
};

} // namespace pantile::report

#endif // PANTILE_REPORT_TABLE_H
