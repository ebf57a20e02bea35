#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "assay/engines/wire_tensors.h"
#include "assay/metrics/judge.h"
#include "worker/channel.h"

namespace assay::metrics {

Scorer python_scorer() {
  if (struct stat input{}; ::fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
    throw Error(Cause::kBadInput, "--metric python is for the Python package",
                "give a function there, as in assay.quantize(..., metric=function)");
  const auto channel = std::make_shared<wire::Channel>(Descriptor(::dup(STDIN_FILENO)));
  return [channel](const Example& example, std::span<const NamedTensor> outputs) {
    wire::Message request("score");
    request.add("file", example.file);
    for (const int64_t number : {example.first, example.rows, example.rows_in_file})
      request.add("place", std::to_string(number));
    for (const int64_t label : example.labels) request.add("label", std::to_string(label));
    for (const auto& [name, tensor] : outputs) {
      if (tensor) engines::add_tensor(request, name, tensor);
    }
    std::vector<double> scores;
    try {
      channel->send(0, request);
      const wire::Message reply = channel->receive().message;
      for (const std::string_view score : reply.all("score")) scores.push_back(parse_number(score).value_or(NAN));
    } catch (const wire::Closed&) {
      bad_input("the metric gave no answer for {}", example.name);
    }
    if (scores.empty() || !std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }))
      bad_input("the metric gave no finite number for {}", example.name);
    return scores;
  };
}

}  // namespace assay::metrics
