#include "assay/serve/metrics.h"

#include <functional>
#include <ranges>

#include "assay/base/text.h"

namespace assay::serve {
namespace {

std::string label_of(const std::string& model) {
  std::string label = "model=\"";
  for (const char c : printable(model)) label += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return label + '"';
}

}  // namespace

void Counts::add_response(unsigned status, double took) {
  ++responses[status];
  if (status != 200) return;
  seconds += took;
  for (const auto [count, end] : std::views::zip(buckets, kBuckets)) count += took <= end ? 1 : 0;
}

std::string exposition_of(std::span<const MetricsSnapshot> snapshots, const std::map<unsigned, uint64_t>& refusals) {
  std::string out;
  std::string name;
  std::string label;
  const auto begin = [&](std::string_view own, std::string_view type, std::string_view help) {
    name = text("assay_{}", own);
    out += text("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  };
  const auto add = [&](const auto& value, std::string_view more_labels = {}, std::string_view ending = {}) {
    out += text("{}{}{{{}{}}} {}\n", name, ending, label, more_labels, value);
  };
  const auto family = [&](std::string_view own, std::string_view type, std::string_view help,
                          const std::function<void(const MetricsSnapshot&)>& write) {
    begin(own, type, help);
    for (const MetricsSnapshot& snapshot : snapshots) {
      label = label_of(snapshot.model);
      write(snapshot);
    }
  };
  family("requests_total", "counter", "Inference requests, by status.", [&](const MetricsSnapshot& each) {
    for (const auto& [status, count] : each.counts.responses) add(count, text(",code=\"{}\"", status));
  });
  family("request_seconds", "histogram", "From a request's last byte to its answer.", [&](const MetricsSnapshot& each) {
    for (const auto [count, end] : std::views::zip(each.counts.buckets, kBuckets))
      add(count, text(",le=\"{}\"", end), "_bucket");
    add(each.counts.responses.at(200), ",le=\"+Inf\"", "_bucket");
    add(each.counts.seconds, "", "_sum");
    add(each.counts.responses.at(200), "", "_count");
  });
  family("queue_seconds_total", "counter", "That requests waited.",
         [&](auto& each) { add(each.counts.queue_seconds); });
  family("queue_length", "gauge", "Requests that wait.", [&](auto& each) { add(each.waiting); });
  family("runs_total", "counter", "Runs of the engine.", [&](auto& each) { add(each.counts.runs); });
  family("rows_total", "counter", "Samples in those runs.", [&](auto& each) { add(each.counts.rows); });
  family("instances_ready", "gauge", "Instances that are up.", [&](auto& each) { add(each.counts.ready); });
  family("restarts_total", "counter", "Workers that were lost.", [&](auto& each) { add(each.counts.restarts); });
  family("shadow_checks_total", "counter", "Answers drawn for the reference, by verdict.",
         [&](const MetricsSnapshot& each) {
           for (const auto& [verdict, count] : each.counts.shadowed) add(count, text(",verdict=\"{}\"", verdict));
         });
  begin("errors_total", "counter", "Error responses on any route, by status.");
  label.clear();
  for (const auto& [status, count] : refusals) add(count, text("code=\"{}\"", status));
  return out;
}

}  // namespace assay::serve
