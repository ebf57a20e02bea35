#include "assay/io/accepted.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/unicode.h"
#include "assay/io/config.h"

namespace assay::io {
namespace {

constexpr int64_t kFormat = 1;

// TOML holds only UTF-8.
std::string as_stored(const std::string& name) { return to_utf8(from_utf8(name)); }

}  // namespace

Accepted::Accepted(AcceptedOptions options) : options_(std::move(options)) {
  const Path& file = options_.file;
  if (file.empty() && options_.adds_new) bad_input("--accept-new needs a file to add to: give --accepted FILE");
  if (options_.adds_new) require_writable(file);
  if (file.empty() || (options_.adds_new && !is_there(file))) return;
  if (!is_there(file)) {
    throw Error(Cause::kBadInput, text("there is no file {}", file.string()),
                "add --accept-new to create it from this run's findings");
  }
  Config config = Config::load(file, kFormat);
  for (Config& table : config.listed_tables("finding")) {
    Entry& entry = entries_.emplace_back(table.string("rule").value_or(""), table.string("engine").value_or(""),
                                         table.string("tensor").value_or(""), table.string("reason").value_or(""),
                                         table.strings("nodes"));
    const std::string severity = table.string("severity").value_or("error");
    if (severity != "warning" && severity != "error") table.fail("severity", "must be warning or error");
    entry.is_of_warning = severity == "warning";
    table.require_all_read();
    if (entry.rule.empty()) table.fail("rule", "is missing");
    std::ranges::sort(entry.nodes);
  }
  config.require_all_read();
}

Accepted::Entry Accepted::Entry::of(const Finding& finding, const std::string& engine) {
  Entry entry{.rule = std::string(name_of(finding.rule)),
              .engine = engine,
              .tensor = as_stored(finding.tensor),
              .is_of_warning = finding.severity == Severity::kWarning};
  std::ranges::transform(finding.nodes, std::back_inserter(entry.nodes), as_stored);
  std::ranges::sort(entry.nodes);
  return entry;
}

bool Accepted::Entry::holds_for(const Entry& found) const {
  // Of the nodes where two models part, `diff` names only the edited ones. An entry may list the others too.
  const bool has_its_nodes =
      rule == name_of(Rule::kModelsPart) ? std::ranges::includes(nodes, found.nodes) : nodes == found.nodes;
  return rule == found.rule && (engine.empty() || engine == found.engine) && has_its_nodes &&
         (tensor == found.tensor || (tensor.empty() && !nodes.empty())) && (!is_of_warning || found.is_of_warning);
}

bool Accepted::covers(const Finding& finding, const std::string& engine) const {
  const Entry own = Entry::of(finding, engine);
  return options_.adds_new || std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.holds_for(own); });
}

void Accepted::apply(std::vector<Finding>& findings, const std::string& engine) {
  for (Finding& finding : findings) {
    if (finding.severity == Severity::kNote) continue;
    const Entry own = Entry::of(finding, engine);
    const auto matches = [&](const Entry& entry) { return entry.holds_for(own); };
    if (options_.adds_new && std::ranges::none_of(entries_, matches)) add(own, finding);
    for (Entry& entry : entries_ | std::views::filter(matches)) {
      entry.is_matched = finding.is_accepted = true;
      finding.severity = Severity::kNote;
      if (!entry.reason.empty()) finding.details.push_back("accepted because: " + entry.reason);
    }
  }
}

void Accepted::add(Entry entry, const Finding& finding) {
  if (!entry.nodes.empty() && !finding.is_one_of_outputs) entry.tensor.clear();
  added_ += text("\n# {}\n[[finding]]\nrule = {}\n", printable(finding.message), io::quoted(entry.rule));
  if (entry.is_of_warning) added_ += "severity = \"warning\"\n";
  if (!entry.engine.empty()) added_ += text("engine = {}\n", io::quoted(entry.engine));
  if (!entry.tensor.empty()) added_ += text("tensor = {}\n", io::quoted(entry.tensor));
  std::vector<std::string> nodes;
  for (const std::string& node : entry.nodes) nodes.push_back(io::quoted(node));
  if (!nodes.empty()) added_ += text("nodes = [{}]\n", join(nodes, ", "));
  added_ += "reason = \"\"\n";
  entries_.push_back(std::move(entry));
}

std::vector<Finding> Accepted::finish(const std::vector<std::string>& engines) const {
  const Path& file = options_.file;
  if (options_.adds_new && (!added_.empty() || !is_there(file))) {
    std::string content = is_there(file) ? decode_text(Bytes::map(file).view()) : text("format = {}\n", kFormat);
    if (!content.empty() && !content.ends_with('\n')) content += '\n';
    write_file(file, content + added_);
  }
  std::vector<std::string> stale;
  for (const Entry& entry : entries_) {
    if (entry.is_matched || (!entry.engine.empty() && !std::ranges::contains(engines, entry.engine))) continue;
    stale.emplace_back(
        trim(text("{} {}{}", entry.rule, abridge(entry.nodes), entry.nodes.empty() ? entry.tensor : "")));
  }
  if (stale.empty()) return {};
  return {
      {.rule = Rule::kAcceptedButGone,
       .severity = Severity::kNote,
       .message = text("{} lists {} that this run did not make", file.string(), counted(std::ssize(stale), "finding")),
       .details = stale,
       .help = "remove an entry once its fault is mended, so that its return would fail"}};
}

}  // namespace assay::io
