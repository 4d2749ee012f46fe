//===- ReportTest.cpp - Tests of tables and pages -------------------------===//
//
// What a browser makes of a page is tested in e2e/test_report_page.py.
//
//===----------------------------------------------------------------------===//

#include "pantile/Report/Page.h"
#include "gmock/gmock.h"
#include <cmath>

using namespace pantile::report;
using testing::HasSubstr;
using testing::Not;

template <typename Printable>
static std::string print(const Printable &printable) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  printable.print(stream);
  return text;
}

TEST(ReportTest, SpellsFigures) {
  EXPECT_EQ(formatCount(0).text, "0");
  EXPECT_EQ(formatCount(-231211).text, "-231,211");
  EXPECT_EQ(formatCount(7449083904).text, "7,449,083,904");
  EXPECT_EQ(formatPercent(0.125).text, "12.5%");
  EXPECT_EQ(formatQuantity(0, "s").text, "0 s");
  EXPECT_EQ(formatQuantity(1.4821e-6, "s").text, "1.482 us");
  EXPECT_EQ(formatQuantity(999999, "B").text, "1 MB");
  EXPECT_EQ(formatQuantity(156e12, "FLOP/s").text, "156 TFLOP/s");
}

TEST(ReportTest, AlignsColumnsAndHidesControlCharacters) {
  Table table{{"layer", "n"},
              {{"caf\xC3\xA9", formatCount(1000)}, {"\x1b[2J", formatCount(5)}},
              {{"total", formatCount(1005)}}};
  EXPECT_EQ(print(table), "layer      n\n"
                          "caf\xC3\xA9   1,000\n"
                          "?[2J       5\n"
                          "total  1,005\n");
}

TEST(ReportTest, KeepsTextOutOfTheMarkup) {
  Page page("</script><!--<b>\xFF");
  page.add("<b>", LineChart{"<b>", "<b>", {{"<b>", {{1, NAN, "<b>"}}}}});
  std::string text = print(page);
  EXPECT_THAT(text, Not(HasSubstr("<b>")));
  EXPECT_THAT(text, Not(HasSubstr("<!--")));
  EXPECT_THAT(text, HasSubstr(R"("y":null)"));
  EXPECT_TRUE(llvm::json::isUTF8(text));
}
