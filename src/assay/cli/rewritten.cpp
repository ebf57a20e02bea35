#include "assay/cli/rewritten.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

using rewrite::Census;
using rewrite::Remark;

constexpr size_t kMostRemarks = 8;

Datum census_record(const Census& census) {
  return record("Census", "The size of a model.",
                {{"nodes", census.nodes, "With its functions inlined, and with those of subgraphs"},
                 {"weight_bytes", census.weight_bytes, "The size of its weights"},
                 {"opset", census.opset, "The opset of ONNX's own operators"},
                 {"operators", map_of(census.operators), "A count of nodes for each operator"}});
}

Datum remark_record(const Remark& remark) {
  constexpr std::array kKinds{"declined", "unchecked", "failed"};
  return record("Remark", "A rewrite that was not applied.",
                {{"kind", one_of("RemarkKind", kKinds, remark.kind),
                  "The pass declined it, it cannot be checked, or it failed its check"},
                 {"name", remark.rule, "The pass"},
                 {"node", remark.node, "Where it matched"},
                 {"reason", remark.reason, "Why, in words"}});
}

Verdict verdict_of(const rewrite::Result& result) {
  if (has_errors(result.findings)) return Verdict::kWrong;
  if (result.written.empty()) return Verdict::kIncomplete;
  return result.compared ? result.compared->verdict : Verdict::kOk;
}

void print_census(Terminal& out, const Census& before, const Census& after) {
  std::map<std::string, std::array<int64_t, 2>> counts;
  for (const auto& [op, count] : before.operators) counts[op][0] = count;
  for (const auto& [op, count] : after.operators) counts[op][1] = count;
  std::erase_if(counts, [](const auto& entry) { return entry.second[0] == entry.second[1]; });
  size_t width = 8;
  for (const std::string& op : counts | std::views::keys) width = std::max(width, op.size() + 2);
  const auto row = [&](const std::string& name, const auto& a, const auto& b) {
    return text("{:{}}  {:>8}  {:>8}", name, width, a, b);
  };
  out.line(row("", "before", "after"), Style::kBold);
  if (before.opset != after.opset) out.line(row("opset", before.opset, after.opset));
  out.line(row("nodes", before.nodes, after.nodes));
  for (const auto& [op, both] : counts) out.line(row("  " + op, both[0], both[1]));
  out.line(row("weights", in_short(static_cast<double>(before.weight_bytes), "B"),
               in_short(static_cast<double>(after.weight_bytes), "B")))
      .line();
}

void print_log(Terminal& out, const rewrite::Log& log) {
  std::vector<std::string> applied;
  for (const auto& [rule, count] : log.applied) applied.push_back(text("{} {}", rule, count));
  if (!applied.empty()) out.paragraph(text("applied: {}", join(applied, ", ")));
  std::map<std::string, std::vector<std::string>> grouped;
  for (const Remark& remark : log.remarks) {
    if (remark.kind == Remark::Kind::kFailed) continue;
    grouped[text("{}: {}{}", remark.rule, remark.kind == Remark::Kind::kUnchecked ? "it cannot be checked, since " : "",
                 remark.reason)]
        .push_back(remark.node);
  }
  for (const auto& [reason, nodes] : grouped | std::views::take(kMostRemarks))
    out.line(text("declined {} (at {})", reason, abridge(nodes, 1)));
  if (grouped.size() > kMostRemarks)
    out.line(text("declined {} more; --json lists all", grouped.size() - kMostRemarks));
  if (!applied.empty() || !grouped.empty()) out.line();
}

}  // namespace

Keys rewrite_keys(const rewrite::Result& result) {
  return {{"before", census_record(result.before), "The old model"},
          {"after", census_record(result.after), "The new model"},
          {"applied", map_of(result.log.applied), "A count of rewrites for each pass"},
          {"checked", result.log.checked, "How many rewrites were checked alone"},
          {"not_applied", list_of(result.log.remarks, remark_record), "The rewrites that were left out"},
          {"verdict", or_null(result.compared || result.written.empty(), sameness_word(verdict_of(result))),
           "That of `diff` on the two models; null if they were not compared"}};
}

void print(const rewrite::Result& result) {
  Terminal out(stdout);
  if (!result.written.empty()) print_census(out, result.before, result.after);
  print_log(out, result.log);
  out.print(result.findings);
  for (const Path& path : result.written) out.line("wrote " + path.string());
  const Verdict verdict = verdict_of(result);
  if (result.written.empty()) return out.print_verdict(verdict, text("{}: nothing was written", sameness_of(verdict)));
  if (verdict == Verdict::kIncomplete)
    return out.print_verdict(verdict, "incomplete: each rewrite is right, but the whole models could not be compared");
  if (!result.compared) return;
  out.print_verdict(
      verdict, result.compared->is_identical
                   ? "same: the graphs are identical, names aside"
                   : text("same: {} checked alone, and the outputs agree on {}", counted(result.log.checked, "rewrite"),
                          counted(std::ssize(result.compared->samples), "sample")));
}

ExitStatus status_of(const rewrite::Result& result) { return status_of(verdict_of(result)); }

}  // namespace assay::cli
