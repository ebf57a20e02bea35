#include "assay/lint/target.h"

#include "assay/engines/catalogue.h"

namespace assay::lint {

Target Target::find(const std::string& spec_string) {
  const bool has_options = spec_string.contains('=');
  const size_t colon = spec_string.find(':');
  const engines::Spec spec = engines::Spec::parse(has_options ? spec_string : spec_string.substr(0, colon));
  Target target{.spec_string = spec_string, .spec = spec, .table = &table_of(spec.name)};
  const engines::EngineDescriptor& descriptor = engines::descriptor_of(spec.name);
  target.name = descriptor.name;
  target.support = &*descriptor.support;  // NOLINT(bugprone-unchecked-optional-access): it has a table
  if (!has_options && colon != std::string::npos) {
    target.version = trim(spec_string.substr(colon + 1));
    if (!numbers_in(target.version)) {
      throw Error(Cause::kBadInput, text("\"{}\" is no version", target.version),
                  text("write the target as {0}, or as {0}:{1}", target.name, target.table->releases.back().version));
    }
  }
  try {
    target.engine = engines::open(spec, {}, engines::Need::kBuilding);
    if (target.version.empty()) target.version = target.engine->info().version;
    if (numbers_in(target.version) != numbers_in(target.engine->info().version)) target.engine.reset();
  } catch (const engines::EngineFailure&) {
    if (has_options) throw;
  }
  if (target.version.empty()) target.version = target.table->releases.back().version;
  const std::optional<engines::Edition> edition =
      target.support->edition_of != nullptr ? target.support->edition_of(target.numbers()) : std::nullopt;
  target.product = edition ? edition->title : target.table->title;
  const std::string release = edition ? edition->release : target.version;
  if (numbers_in(release) < numbers_in(target.table->releases[0].version) && !target.engine) {
    throw Error(Cause::kBadInput, text("nothing is known about {}", target.title()),
                text("the table begins with {}; an older one is asked directly if it is installed",
                     target.table->releases[0].version));
  }
  target.index = target.table->index_for(release);
  return target;
}

bool Target::takes(const engines::NodeFacts& facts) const {
  const Node& node = facts.node;
  const DType dtype = facts.type(node.is("Where") ? 1 : 0).dtype;
  if (node.is("Constant")) return true;
  if (!release().takes(node.op_name())) return false;
  if (!release().takes(node.op_name(), dtype) &&
      (support->may_take_unlisted == nullptr || !support->may_take_unlisted(node, dtype)))
    return false;
  return support->broken_restriction == nullptr || node.inputs().empty() ||
         !support->broken_restriction(facts, numbers());
}

std::string Target::source() const {
  if (only_builds()) return "the installed engine, which only builds here: nothing ran";
  if (engine && engine->info().device != "CPU") return "the installed engine, on " + engine->info().device;
  return engine ? "the installed engine" : text("a table for {}, from {}", release().version, table->source);
}

}  // namespace assay::lint
