#include "assay/rewrite/optimize.h"

#include <algorithm>

#include "assay/inputs/constants.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/io/schemas.h"
#include "assay/ir/copier.h"
#include "assay/lint/target.h"
#include "assay/rewrite/marks.h"

namespace assay::rewrite {
namespace {

std::set<std::string> names_in(const std::vector<std::string>& lists) {
  std::vector<std::string> known;
  for (const Pass& rule : all_passes()) known.emplace_back(rule.name);
  std::set<std::string> names;
  for (const std::string& given : lists.empty() ? lists : split(join(lists, ","), ',')) {
    const std::string& name = *names.emplace(trim(given)).first;
    if (std::ranges::contains(known, name)) continue;
    throw Error(Cause::kBadInput, text("there is no pass \"{}\"", name),
                suggest(name, known, "`assay optimize --list` has them all"));
  }
  return names;
}

}  // namespace

std::vector<Pass> rules_named(const std::vector<std::string>& only, const std::vector<std::string>& skipped) {
  const std::set<std::string> wanted = names_in(only);
  const std::set<std::string> unwanted = names_in(skipped);
  std::vector<Pass> rules = all_passes();
  std::erase_if(rules, [&](const Pass& rule) {
    const std::string name(rule.name);
    return unwanted.contains(name) || (!wanted.empty() && !wanted.contains(name));
  });
  return rules;
}

Patch::Allows allowed_by(int64_t opset, const std::vector<std::string>& targets) {
  std::vector<const lint::Table::Release*> releases;
  std::set<std::string> avoided;
  for (const std::string& spec_string : targets) {
    const lint::Target target = lint::Target::find(spec_string);
    releases.push_back(&target.release());
    avoided.insert_range(target.support->avoided_operators);
  }
  return [opset, releases, avoided](const std::string& op_type, DType dtype) {
    if (avoided.contains(op_type)) return false;
    const io::Schema* schema = io::find_schema(op_type, opset);
    // Engines expand a function operator into its body again, often into operators that they lack for float64.
    if (schema != nullptr && schema->is_function && dtype == DType::kFloat64) return false;
    return schema != nullptr && std::ranges::contains(schema->inputs.at(0).types, dtype) &&
           std::ranges::all_of(releases,
                               [&](const lint::Table::Release* release) { return release->takes(op_type, dtype); });
  };
}

Result optimize(const Options& options) {
  const std::vector<Pass> rules = rules_named(options.only, options.skipped);
  Result result;
  Model old = io::load_in_order(options.model, &result.findings);
  const bool has_data_file = io::has_external_data(old);
  const Path output = io::claim_onnx(options.output, options.model.stem().string() + ".optimized.onnx", has_data_file);
  const Census before = Census::of(old);
  inputs::Options inputs = options.inputs;
  if (!options.constants.empty()) {
    const TensorMap constants = inputs::parse_constants(*old.graph, options.constants);
    inputs.dropped.assign_range(constants | std::views::keys);
    old = with_constants(old, constants);
  }
  const Patch::Allows allows = allowed_by(opset_version(old.opsets, ""), options.targets);
  RewriteContext context = within(options.model.string(), [&] { return RewriteContext(old, inputs); });
  result.log = apply_rules(context, rules,
                           {.fold_limit = static_cast<int64_t>(std::min(options.fold_limit, 0x1p40) * 0x1p20),
                            .keeps_repairs = std::ranges::any_of(all_nodes(*context.model.graph),
                                                                 [](const Node* node) { return is_repair(*node); })},
                           allows);
  context.tidy();
  deliver(old, context.model, options.skips_verify ? nullptr : &inputs, {output, has_data_file}, result);
  result.before = before;
  if (result.compared) result.compared->a = options.model;
  return result;
}

}  // namespace assay::rewrite
