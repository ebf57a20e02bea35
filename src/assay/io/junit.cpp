#include "assay/io/junit.h"

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <sstream>
#include <utility>

#include "assay/base/text.h"
#include "assay/base/unicode.h"

namespace assay::io {
namespace {

using JunitResult = JunitCase::Result;

// XML has no way to write control characters, bytes that are not UTF-8, U+FFFE or U+FFFF.
std::string xml_characters(std::string_view untrusted) {
  std::u32string characters = from_utf8(printable(untrusted));
  std::erase_if(characters, [](char32_t c) { return c == 0xfffe || c == 0xffff; });
  return to_utf8(characters);
}

void add_case(pugi::xml_node suite, const JunitCase& test) {
  constexpr std::array kElements{"system-out", "skipped", "failure", "error"};
  pugi::xml_node node = suite.append_child("testcase");
  node.append_attribute("classname") = xml_characters(test.classname);
  node.append_attribute("name") = xml_characters(test.name);
  if (test.result == JunitResult::kPassed && test.lines.empty()) return;

  pugi::xml_node result = node.append_child(kElements.at(std::to_underlying(test.result)));
  if (!test.type.empty()) result.append_attribute("type") = xml_characters(test.type);
  if (test.result != JunitResult::kPassed) result.append_attribute("message") = xml_characters(test.message);
  std::vector<std::string> lines;
  std::ranges::transform(test.lines, std::back_inserter(lines), xml_characters);
  if (!lines.empty()) result.text() = join(lines, "\n");
}

}  // namespace

std::string junit_xml(const std::string& title, std::span<const JunitSuite> suites) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  root.append_attribute("name") = xml_characters(title);
  for (const JunitSuite& suite : suites) {
    const auto count = [&](JunitResult result) { return std::ranges::count(suite.cases, result, &JunitCase::result); };
    pugi::xml_node node = root.append_child("testsuite");
    node.append_attribute("name") = xml_characters(suite.name);
    node.append_attribute("tests") = suite.cases.size();
    node.append_attribute("failures") = count(JunitResult::kFailure);
    node.append_attribute("errors") = count(JunitResult::kError);
    node.append_attribute("skipped") = count(JunitResult::kSkipped);
    node.append_attribute("time") = text("{:.3f}", suite.seconds);
    for (const JunitCase& test : suite.cases) add_case(node, test);
  }
  std::ostringstream out;
  document.save(out, "  ");
  return std::move(out).str();
}

}  // namespace assay::io
