#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/evaluate/evaluate.h"
#include "assay/evaluate/pictures.h"
#include "assay/io/image_file.h"
#include "assay/io/template.h"

// The report as a table, and as a page.
namespace assay::evaluate {
namespace {

constexpr size_t kMostLayersShown = 10;

constexpr std::string_view kPage = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<title>assay evaluate</title>
<style>
  :root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
  body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
  table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
  td { padding: .25rem 1rem .25rem 0; border-bottom: 1px solid #8884; vertical-align: top }
  tr:first-child { font-weight: 600 }
  .views { display: flex; flex-wrap: wrap; gap: .75rem }
  figure { margin: 0; flex: 0 1 23rem }
  svg { display: block; width: 100%; max-height: 23rem }
  image { image-rendering: pixelated }
  rect { fill: none; stroke: #ffd21f; stroke-width: 2px; vector-effect: non-scaling-stroke }
  text { fill: #ffd21f; stroke: #000; stroke-width: 3px; paint-order: stroke; vector-effect: non-scaling-stroke }
  h3 { margin: 1.25rem 0 .25rem; font-size: 1rem; overflow-wrap: anywhere }
</style>
<h1>{{ task }}</h1>
<p>{{ summary }}</p>
<table>
{% for row in table %}
<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}
</table>
{% for finding in findings %}
<p>{{ finding }}</p>
{% endfor %}
{% for result in results %}
<h2>{{ result.title }}</h2>
{% if length(result.damage) > 1 %}
<table>
{% for row in result.damage %}
<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}
</table>
{% endif %}
{% for sample in result.samples %}
<h3>{{ sample.name }}</h3>
<div class="views">
{% for view in sample.views %}
<figure>
{% if length(view.images) > 0 %}
<svg viewBox="0 0 {{ view.width }} {{ view.height }}" font-size="{{ view.font }}" role="img">
{% for image in view.images %}
<image href="{{ image.url }}" x="{{ image.x }}" y="{{ image.y }}" width="{{ image.width }}" height="{{ image.height }}" preserveAspectRatio="none"/>
{% endfor %}
{% for box in view.boxes %}
<rect x="{{ box.x }}" y="{{ box.y }}" width="{{ box.width }}" height="{{ box.height }}"/>
<text x="{{ box.x }}" y="{{ box.y }}" dx=".2em" dy="1em">{{ box.text }}</text>
{% endfor %}
</svg>
{% endif %}
<figcaption>{{ view.caption }}</figcaption>
</figure>
{% endfor %}
</div>
{% endfor %}
{% endfor %}
</html>
)";

io::Json rectangle(double x0, double y0, double x1, double y1) {
  const auto number = [](double value) { return text("{:.1f}", std::isfinite(value) ? value : 0); };
  return {{"x", number(x0)},
          {"y", number(y0)},
          {"width", number(std::max(x1 - x0, 0.0))},
          {"height", number(std::max(y1 - y0, 0.0))}};
}

io::Json view_of(const metrics::Task& task, const WorstSample& sample, const metrics::Answer& answer,
                 const std::string& caption) {
  const inputs::ImageFrame& placed = sample.answer.frame;
  const bool is_placed = placed.picture_width > 0 || !sample.picture;
  const auto width = static_cast<double>(is_placed ? placed.picture_width : sample.picture.dims()[1]);
  const auto height = static_cast<double>(is_placed ? placed.picture_height : sample.picture.dims()[0]);
  const std::string words = task.describe(answer);
  io::Json view{{"caption", words.empty() ? caption : caption + ": " + words},
                {"width", width},
                {"height", height},
                {"font", std::max(width, height) / 28},
                {"images", io::Json::array()},
                {"boxes", io::Json::array()}};
  if (!sample.picture) return view;
  view["images"].emplace_back(rectangle(0, 0, width, height))["url"] = io::png_url(sample.picture);
  if (task.kind == metrics::TaskKind::kSegmentation && !answer.classes.empty()) {
    // A label's mask covers the picture, and a model's its input.
    const bool is_label = &answer == &sample.truth;
    const io::Json place = is_label ? rectangle(0, 0, width, height)
                                    : rectangle(placed.picture_x(0), placed.picture_y(0),
                                                placed.picture_x(static_cast<double>(placed.input_width)),
                                                placed.picture_y(static_cast<double>(placed.input_height)));
    view["images"].emplace_back(place)["url"] = io::png_url(coloured(answer));
  }
  for (const metrics::Box& box : answer.boxes) {
    if (box.score < metrics::kConfident || box.is_ignored) continue;
    view["boxes"].emplace_back(rectangle(box.left, box.top, box.right, box.bottom))["text"] =
        task.class_name(box.label) + (&answer == &sample.truth ? "" : text(" {:.0f}%", 100 * box.score));
  }
  return view;
}

io::Json section_of(const Report& report, const Result& result) {
  const bool is_copy = &result != report.results.data();
  io::Json samples = io::Json::array();
  for (const WorstSample& sample : result.worst) {
    io::Json views = io::Json::array();
    if (report.task->has_labels) views.push_back(view_of(*report.task, sample, sample.truth, "The label"));
    views.push_back(view_of(*report.task, sample, sample.original_answer, "The model"));
    if (is_copy) views.push_back(view_of(*report.task, sample, sample.answer, "The copy"));
    samples.push_back({{"name", sample.name}, {"views", views}});
  }
  return {{"title", text("{} on {}", result.path.string(), result.spec)},
          {"damage", damage_table(result, kMostLayersShown)},
          {"samples", samples}};
}

}  // namespace

std::string figure_text(const Score& score, const metrics::Estimated& figure) {
  const double unit = score.metric.is_share ? 100 : 1;
  const double margin = unit * score.margin(figure);
  const char* sign = score.metric.is_share ? "%" : "";
  if (!std::isfinite(figure.value)) return "not finite";
  if (!std::isfinite(margin) || margin == 0) return text("{:.4g}{}", (unit * figure.value) + 0.0, sign);
  // The margin gets two digits, and the figure none that are finer.
  const int digits = std::clamp(1 - static_cast<int>(std::floor(std::log10(margin))), 0, 7);
  return text("{:.{}f}{} ± {:.{}f}", (unit * figure.value) + 0.0, digits, sign, margin, digits);
}

std::string heading_of(const Report& report) {
  return text("{}, against {}", counted(report.samples, "sample"),
              report.task->has_labels ? "their labels" : "the first model's answers, since there are no labels");
}

Table quality_table(const Report& report) {
  Table table{{"model", "engine"}};
  for (const Score& score : report.results[0].scores) table[0].push_back(score.metric.name);
  if (report.results.size() > 1) table[0].push_back(report.results[0].scores[0].metric.name + " lost");
  table[0].append_range(std::array{"size", "p50"});
  for (const Result& result : report.results) {
    std::vector<std::string>& row = table.emplace_back(std::vector{result.path.string(), result.spec});
    // Without labels, the first model has nothing to be measured against.
    const bool is_standard = &result == report.results.data() && !report.task->has_labels;
    for (const Score& score : result.scores)
      row.push_back(is_standard && !score.metric.needs_no_labels ? "" : figure_text(score, score.value));
    const Score& main = result.scores[0];
    if (report.results.size() > 1) row.push_back(main.drop ? figure_text(main, *main.drop) : "");
    row.push_back(in_short(static_cast<double>(result.bytes), "B"));
    row.push_back(result.p50_ms > 0 ? text("{:.{}f} ms", result.p50_ms, result.p50_ms < 10 ? 2 : 1) : "not timed");
  }
  return table;
}

Table damage_table(const Result& result, size_t most) {
  constexpr double kLeastShown = 0.01;
  Table table{{"damage", "layer", "operator", "cause"}};
  for (const Damage& damage : result.damage | std::views::take(most)) {
    if (damage.share < kLeastShown && table.size() > 1) break;
    const Diagnosis why = damage.diagnosis.value_or(Diagnosis());
    table.push_back({text("{:.0f}%", 100 * damage.share), abridge(damage.nodes, 2), damage.op,
                     text("{}: {}", kDamageCauses.at(std::to_underlying(why.cause)), why.text)});
  }
  return table;
}

std::string page_of(const Report& report) {
  io::Json results = io::Json::array();
  for (const Result& result : report.results | std::views::reverse) {
    if (!result.worst.empty() || !result.damage.empty())
      results.insert(&result == report.results.data() ? results.end() : results.begin(), section_of(report, result));
  }
  std::vector<std::string> findings;
  for (const Finding& finding : report.findings)
    findings.push_back(text("{}: {}", name_of(finding.severity), finding.message));
  return io::render_html(
      kPage, {{"task", text("Quality in {}", metrics::kTasks.at(std::to_underlying(report.task->kind)))},
              {"summary", text("{}. The output {}. Intervals are 95% sure.", heading_of(report), report.task->reading)},
              {"table", quality_table(report)},
              {"findings", findings},
              {"results", results}});
}

}  // namespace assay::evaluate
