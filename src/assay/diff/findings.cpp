#include "assay/diff/findings.h"

#include <algorithm>
#include <array>

#include "assay/io/model_file.h"
#include "assay/io/provenance.h"
#include "assay/io/test_data.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/kernels/whole.h"
#include "assay/numerics/error_map.h"
#include "assay/numerics/patterns.h"
#include "assay/tensor/elements.h"

namespace assay::diff {
namespace {

using kernels::Vec;

// Gives an exact float value error bars of about one rounding, since B's weights may have been rounded differently.
Estimate with_bars(Estimate value) {
  if (value.variance || !is_float(value.dtype)) return value;
  const double unit = format_of(value.dtype).unit_roundoff();
  const double usual = kernels::root_mean_square(value.values);
  value.variance = kernels::combine(
      value.values, value.values, [&](const Vec& y, const Vec&) { return add_square(0, unit * unit, abs(y) + usual); });
  return value;
}

std::vector<Explanation> explanations_of(const Estimate& a, const Tensor& b) {
  if (!is_numeric(a.dtype) || !is_numeric(b.dtype())) return {};
  const Estimate expected = with_bars(a);
  std::vector guesses{numerics::transposed(expected, b)};
  if (!guesses[0] && a.dims() == b.dims()) {
    numerics::Errors errors(expected, b);
    guesses = {one_channel(errors).or_else([&] { return only_borders(errors); })};
    guesses.push_back(
        not_finite(errors).or_else([&] { return saturated(errors); }).or_else([&] { return gain_or_offset(errors); }));
  }
  std::vector<Explanation> fits;
  for (const numerics::Guess& guess : guesses) {
    if (guess) fits.push_back(*guess);
  }
  return fits;
}

}  // namespace

std::vector<std::string> difference_of(const Estimate& a, const Tensor& b) {
  if (a.dims() != b.dims()) return {text("the shape is {} in A, and {} in B", to_text(a.dims()), to_text(b.dims()))};
  if (!is_numeric(a.dtype) || !is_numeric(b.dtype())) return {"the values differ"};
  const numerics::Errors errors(with_bars(a), b);
  if (errors.wrong.empty()) return {"the values differ in their last digits"};
  const int64_t worst = std::ranges::max(errors.wrong, {}, [&](int64_t i) {
    const double gap = std::abs(errors.got[i] - errors.right[i]);
    return std::isnan(gap) ? INFINITY : gap;
  });
  const int digits = digits_to_tell(errors.got[worst], errors.right[worst]);
  return {text("{} of {} differ; at {} A has {}, and B {}", errors.wrong.size(), counted(b.size(), "value"),
               to_text(position_of(worst, b.dims())), element_text(a.values, worst, digits),
               element_text(b, worst, digits))};
}

Finding finding_on(const Divergence& divergence, const std::vector<Change>& changes, bool shows_weights) {
  // A final SequenceAt only selects one of several results, so the node before it is blamed.
  Group nodes = divergence.suspects.empty() ? divergence.nodes : divergence.suspects;
  if (nodes.size() > 1 && nodes.back()->is("SequenceAt")) nodes.pop_back();
  const bool selects = divergence.nodes.size() > 1 && divergence.nodes.back()->is("SequenceAt");
  Finding finding{.rule = Rule::kModelsPart,
                  .nodes = labels_of(nodes),
                  .tensor = divergence.value->name,
                  .message = text("the models part at {}", subject_of(nodes)),
                  .help = "they agree on all that these nodes read, so look at what was done to them",
                  .sources = io::sources_of(nodes),
                  .is_one_of_outputs = selects || divergence.nodes.back()->outputs().size() > 1};
  if (divergence.other == nullptr) {
    finding.details.push_back(text("B has no tensor like \"{}\", or like any after it", divergence.value->name));
    return finding;
  }
  if (!divergence.other_nodes.empty()) {
    finding.details.push_back(text(R"(for "{}" B has "{}", from {})", divergence.value->name, divergence.other->name,
                                   subject_of(divergence.other_nodes)));
  }
  finding.details.append_range(difference_of(divergence.in_a, divergence.in_b));
  // The same edit in several places is one cause.
  const auto operators = [](const Group& group) {
    return join(std::vector(std::from_range, group | std::views::transform(&Node::op_name)), " ");
  };
  std::string edit =
      operators(divergence.nodes) != operators(divergence.other_nodes) ? "to " + operators(divergence.other_nodes) : "";
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::kChanged && std::ranges::contains(finding.nodes, change.a)) {
      finding.details.push_back(text("in B's {}, {}", change.b, shows_weights ? change.text : change.without_weights));
      edit += change.text;
    }
  }
  if (!edit.empty()) finding.cause = text("{} {}", operators(divergence.nodes), edit);
  finding.explanations = explanations_of(divergence.in_a, divergence.in_b);
  finding.map = numerics::map_of(with_bars(divergence.in_a), divergence.in_b);
  return finding;
}

void write_reproducer(const Divergence& divergence, const Model& a, const Model& b, const Path& path,
                      Finding& finding) {
  const Tensor right = divergence.in_a.rounded();
  const auto type_in_a = [&](const Value& v) {
    return type_holding(v, &v == divergence.value ? right : divergence.inputs.at(v.name));
  };
  OutputFolder folder(path, OutputFolder::Kind::kReproducer);
  io::save_test_data(
      cut_out(a, {.nodes = divergence.nodes, .outputs = std::array{divergence.value}, .type_of = type_in_a}),
      divergence.inputs, {&right, 1}, folder);
  finding.reproducer_content = "those nodes of A, their inputs and their output";

  bool reads_the_same = !divergence.other_nodes.empty();
  const auto type_in_b = [&](const Value& value) {
    if (&value == divergence.other)
      return Type::tensor(value.type.is_tensor() ? value.type.dtype : right.dtype(), shape_of(divergence.in_b.dims()));
    reads_the_same &= divergence.shared.contains(&value);
    return reads_the_same ? Type::of(divergence.inputs.at(divergence.shared.at(&value))) : Type();
  };
  if (reads_the_same) {
    const Model other =
        cut_out(b, {.nodes = divergence.other_nodes, .outputs = std::array{divergence.other}, .type_of = type_in_b});
    // Every name but those of the inputs gets a prefix, so that none can clash with A's.
    std::map<std::string, std::string> names;
    for (const auto& [value, name] : divergence.shared) names[value->name] = name;
    for (const auto& value : other.graph->values()) {
      value->name = std::ranges::contains(other.graph->inputs, value.get()) ? names[value->name] : "b/" + value->name;
    }
    if (reads_the_same) io::save_model(other, folder.place_of("other.onnx"));
    if (reads_the_same) finding.reproducer_content = "those nodes of each model, with their inputs and A's output";
  }
  folder.commit();
  finding.reproducer = path;
}

}  // namespace assay::diff
