#include <algorithm>
#include <array>

#include "assay/engines/catalogue.h"
#include "assay/inputs/samples.h"
#include "assay/io/schemas.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/lint/rule.h"
#include "assay/lint/target.h"
#include "assay/verify/verify.h"

// Whether a target takes the model: by its table, or by asking it.
namespace assay::lint {
namespace {

using engines::EngineFailure;

// The type that a table lists for the node.
DType data_type(const Check& c, const Node& node) { return c.dtype(node, node.is("Where") ? 1 : 0); }

bool takes(const Table::Release& release, const Node& node, DType dtype = DType::kUndefined) {
  return release.takes(node.op_name(), dtype);
}

class Support {
 public:
  Support(Check& c, const Target& target)
      : c_(c), target_(target), support_(*target.support), release_(target.release()), engine_(target.engine) {}

  void check() {
    const std::optional<EngineFailure> refusal = target_.engine ? refusal_of(c_.file) : std::nullopt;
    if (target_.engine && !refusal) return report_fallbacks();
    const size_t before = c_.findings().size();
    c_.run(Rule::kIrVersion, [&](Check&) { check_ir_version(); });
    c_.run(Rule::kUnsupportedOpset, [&](Check&) { check_opset(); });
    const bool asks = refusal && (!is_opset_wrong() || reads_any_opset());
    for (const Node* node : asks ? c_.model.graph->nodes() : c_.nodes) {
      if (node->is("Constant") || c_.model.function_called_by(*node) != nullptr) continue;
      asks ? ask_about(*node) : look_up(*node);
    }
    if (support_.broken_restriction != nullptr && !asks)
      c_.run(Rule::kUnsupportedForm, [&](Check&) { check_restrictions(); });
    if (!refusal || has_errors(std::span(c_.findings()).subspan(before))) return;
    std::vector<Finding> findings = traced();
    if (findings.empty()) findings = {refusal->finding()};
    for (Finding& finding : findings) {
      finding.rule = Rule::kTargetRefuses;
      finding.severity = Severity::kError;
      c_.report(finding);
    }
  }

 private:
  // ONNX Runtime loads a model that its provider does not take.
  void report_fallbacks() {
    for (Finding finding : of_last_load_) {
      if (finding.rule == Rule::kNeedsStaticShapes) finding.severity = Severity::kError;
      if (finding.rule == Rule::kProviderFallback || finding.rule == Rule::kNeedsStaticShapes) c_.report(finding);
    }
  }

  // The engine takes each node alone, so `verify` looks for the fewest that it fails on together.
  [[nodiscard]] std::vector<Finding> traced() const {
    try {
      const verify::Options options{.engines = {target_.engine_spec()}, .reproducers = {}, .explains = false};
      std::vector<Finding> findings = verify::verify(options, c_.model).runs.at(0).findings;
      std::erase_if(findings, [](const Finding& each) {
        constexpr std::array kFailures{Rule::kModelRefused, Rule::kEngineCrash, Rule::kEngineHang,
                                       Rule::kEngineFailure};
        return each.nodes.empty() || !std::ranges::contains(kFailures, each.rule);
      });
      return findings;
    } catch (const Error&) {
      return {};  // No inputs can be made for it, which other rules report.
    }
  }

  [[nodiscard]] bool reads_any_opset() const {
    return support_.reads_any_opset && numbers_in(release_.version) >= support_.reads_any_opset;
  }

  // If the table lacks the target's exact version, a gap is an error only if the next release has the same gap.
  [[nodiscard]] Severity severity_of(const std::function<bool(const Table::Release&)>& lacks) const {
    const std::vector<Table::Release>& releases = target_.table->releases;
    const bool is_sure =
        target_.is_listed() || (target_.index + 1 < releases.size() && lacks(releases[target_.index + 1]));
    return is_sure && !support_.is_sampled ? Severity::kError : Severity::kWarning;
  }

  [[nodiscard]] std::string later_release(const std::function<bool(const Table::Release&)>& lacks) const {
    const auto later = std::span(target_.table->releases).subspan(target_.index + 1);
    const auto found = std::ranges::find_if_not(later, lacks);
    return found != later.end() ? text("; or use {} {}", target_.table->title, found->version) : "";
  }

  [[nodiscard]] std::string source() const { return "by " + target_.source(); }

  [[nodiscard]] bool is_opset_wrong() const {
    return c_.opset() > 0 &&
           (c_.opset() < release_.oldest_opset || (release_.newest_opset > 0 && c_.opset() > release_.newest_opset));
  }

  void check_ir_version() {
    const auto lacks = [&](const Table::Release& r) { return r.ir_version > 0 && c_.file.ir_version > r.ir_version; };
    if (!lacks(release_)) return;
    const int64_t needed = io::lowest_ir_version(c_.file);
    c_.report({.severity = severity_of(lacks),
               .message = text("the file has IR version {}, and {} reads up to {}", c_.file.ir_version, target_.title(),
                               release_.ir_version),
               .help = needed <= release_.ir_version
                           ? text("its operators need only ir_version {}, so save it with that", needed)
                           : text("export it with opset {} or lower", release_.newest_opset)});
  }

  void check_opset() {
    if (!is_opset_wrong()) return;
    const auto lacks = [&](const Table::Release& r) {
      return c_.opset() < r.oldest_opset || c_.opset() > r.newest_opset;
    };
    const std::string from = release_.oldest_opset > 0 ? text("from {} ", release_.oldest_opset) : "";
    c_.report(
        {.severity = reads_any_opset() ? Severity::kWarning : severity_of(lacks),
         .message = text("the model has opset {}, and {} takes opsets {}up to {}", c_.opset(), target_.title(), from,
                         release_.newest_opset),
         .details = {reads_any_opset() ? "it reads the model all the same, by the rules of the opsets that it knows"
                                       : source()},
         .help = text("export it with opset {}{}", release_.newest_opset, later_release(lacks))});
  }

  [[nodiscard]] std::string workaround_for(const Node& node) const {
    // An exporter decomposes a recent operator when asked for an opset that lacks it.
    constexpr int64_t kOldestExported = 11;
    const int64_t first = canonical_domain(node.domain).empty() ? io::first_opset_with(node.op_type) : 0;
    if (first > kOldestExported) {
      const int64_t opset = release_.newest_opset > 0 ? std::min(first - 1, release_.newest_opset) : first - 1;
      return text("export with opset {}, which has other operators in its place", opset);
    }
    if (node.op_type.starts_with("QLinear") || node.op_type.contains("Integer") || node.is("DynamicQuantizeLinear"))
      return "quantise the model statically, with QuantizeLinear and DequantizeLinear nodes";
    return "write that step with other operators, or give the engine a plugin for it";
  }

  void report(const Node& node, bool is_type, Severity severity, std::vector<std::string> details) {
    const DType dtype = is_type ? data_type(c_, node) : DType::kUndefined;
    const std::string later = later_release([&](const Table::Release& r) { return !takes(r, node, dtype); });
    c_.run(is_type ? Rule::kUnsupportedType : Rule::kUnsupportedOperator, [&](Check&) {
      if (!is_type)
        return c_.report(node, severity, text("{} lacks this operator", target_.title()), workaround_for(node) + later,
                         details);
      const std::vector<std::string> types(std::from_range, release_.operators.at(node.op_name()));
      c_.report(node, severity, text("{} does not take it for {}", target_.title(), dtype),
                text("give it one of {}{}", join(types, ", "), later), details);
    });
  }

  void look_up(const Node& node) {
    const DType dtype = data_type(c_, node);
    if (takes(release_, node, dtype)) return;
    const bool is_type = takes(release_, node);
    Severity severity =
        severity_of([&](const Table::Release& r) { return !takes(r, node, is_type ? dtype : DType::kUndefined); });
    if (is_type && support_.may_take_unlisted != nullptr && support_.may_take_unlisted(node, dtype))
      severity = Severity::kWarning;
    // No table knows a user's plugins.
    if (!canonical_domain(node.domain).empty() && !std::ranges::contains(support_.listed_domains, node.domain))
      severity = Severity::kWarning;
    report(node, is_type, severity, {source()});
  }

  void check_restrictions() {
    for (const Node* node : c_.nodes) {
      if (!takes(release_, *node) || node->inputs().empty()) continue;
      const auto type = [&](size_t input) {
        return c_.dtype(*node, input) != DType::kUndefined ? c_.types.type_of(*node->inputs()[input]) : Type();
      };
      const auto constant = [&](size_t input) { return c_.constant(*node, input); };
      if (const auto broken = support_.broken_restriction({*node, type, constant}, target_.numbers())) {
        c_.report(*node, Severity::kError, text("{} takes it only with {}", target_.title(), broken->need),
                  broken->help, {source()});
      }
    }
  }

  // Nodes that are alike are asked about once.
  void ask_about(const Node& node) {
    std::vector<const Value*> outputs;
    std::ranges::copy_if(node.outputs(), std::back_inserter(outputs), [](const Value* v) { return v != nullptr; });
    TensorMap constants;
    std::string key = node.op_name();
    for (const Value* value : node.dependencies()) {
      const ops::Known known = c_.types.known(value);
      if (known.type.dtype == DType::kUndefined) return look_up(node);
      if (known.elements.is_array()) constants[value->name] = known.elements;
      key += text(" {} {}", known.type.dtype, known.type.shape.value_or(Shape{}).size());
    }
    for (const Attribute& attribute : node.attributes) {
      if (const auto* word = std::get_if<std::string>(&attribute.content)) key += " " + *word;
      if (const auto* number = std::get_if<int64_t>(&attribute.content)) key += text(" {}", *number);
    }
    if (!node.subgraphs().empty()) key += node.label;
    const auto [answer, is_new] = answers_.try_emplace(key);
    if (is_new) {
      const auto type_of = [&](const Value& value) { return c_.types.type_of(value); };
      Model alone = with_constants(cut_out(c_.model, {std::array{&node}, outputs, type_of}), constants);
      alone.ir_version = io::lowest_ir_version(alone);
      answer->second = refusal_of(alone);
    }
    if (!answer->second) return;
    const std::string words = text("it says: {}", answer->second->what());
    if (!takes(release_, node, data_type(c_, node)))
      return report(node, takes(release_, node), Severity::kError, {words});
    c_.run(Rule::kUnsupportedForm, [&](Check&) {
      c_.report(node, Severity::kError, text("{} refuses this node", target_.title()), "write that step in another way",
                {words});
    });
  }

  [[nodiscard]] std::optional<EngineFailure> refusal_of(const Model& model) {
    try {
      const std::unique_ptr<engines::Session> session = engine_->load(model);
      std::vector<Finding> notes;
      // A plugin provider may check a node only when it first runs it.
      if (support_.builds_on_first_run || engine_->info().fixes_shapes || !engine_->info().plugin.empty())
        session->run(inputs::find_samples(model, {})[0].load(notes));
      of_last_load_ = session->findings();
      return std::nullopt;
    } catch (const EngineFailure& failure) {
      if (failure.kind() != EngineFailure::Kind::kRefusal)
        engine_ = engines::open(target_.spec, {}, engines::Need::kBuilding);
      return failure;
    }
  }

  Check& c_;
  const Target& target_;
  const engines::OperatorSupport& support_;
  const Table::Release& release_;
  std::shared_ptr<engines::Engine> engine_;  // It is started anew after a crash.
  std::map<std::string, std::optional<EngineFailure>> answers_;
  std::vector<Finding> of_last_load_;
};

const Register kSupportRules{};

}  // namespace

void check_target(Check& c, const Target& target) { Support(c, target).check(); }

}  // namespace assay::lint
