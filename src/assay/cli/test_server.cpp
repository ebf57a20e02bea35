#include "assay/cli/test_server.h"

#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/call_files.h"
#include "assay/base/files.h"
#include "assay/cli/json.h"
#include "assay/cli/report_files.h"
#include "assay/conform/open.h"
#include "assay/conform/own_case.h"
#include "assay/engines/profiles.h"
#include "assay/engines/wire_tensors.h"
#include "assay/io/outputs.h"
#include "worker/channel.h"

namespace assay::cli {
namespace {

using wire::Message;

// Each is its type, its sizes and perhaps its range, as text; and a tensor, if its values are given.
std::vector<conform::OwnInput> inputs_in(const Message& request) {
  std::vector<conform::OwnInput> inputs;
  for (const auto& [type, dims, range, given] :
       std::views::zip(request.all("input"), request.all("dims"), request.all("range"), engines::tensors_in(request))) {
    conform::OwnInput& input =
        inputs.emplace_back(type == "0" ? DType::kUndefined : dtype_from_onnx(parse_integer(type).value_or(-1)));
    for (const std::string& size : split(trim(dims), ' ')) {
      if (!size.empty()) input.dims.push_back(parse_integer(size).value_or(-1));
    }
    if (given.tensor.is_array()) input.given = given.tensor.clone();
    if (const auto ends = split(range, ' '); ends.size() == 2)
      input.range = {parse_number(ends[0]).value_or(0), parse_number(ends[1]).value_or(0)};
  }
  return inputs;
}

conform::OwnCase case_in(const Message& request) {
  const std::string values = request.get("values");
  return {.name = request.get("name"),
          .op = request.get("operator"),
          .attributes = request.get("attributes"),
          .opset = parse_integer(request.get("opset")).value_or(0),
          .outputs = parse_unsigned(request.get("outputs")).value_or(0),
          .inputs = inputs_in(request),
          .edge = values.empty() ? conform::EdgeCase::kOrdinary : conform::edge_named(values),
          .seed = parse_unsigned(request.get("seed")).value_or(0),
          .mode = request.get("mode"),
          .rtol = parse_number(request.get("rtol")),
          .atol = parse_number(request.get("atol"))};
}

std::string text_of(const Section& section) {
  std::string lines = printable(text("{}: {}", section.name, section.summary)) + "\n";
  for (const Finding& finding : section.findings) lines += in_plain_text(finding);
  return lines;
}

class TestServer {
 public:
  Message answer(const Message& request) {
    try {
      Message reply("ok");
      if (request.kind() == "hello") greet(request);
      if (request.kind() == "prepare") prepare(request, reply);
      if (request.kind() == "judge") judge(request, reply);
      if (request.kind() == "forget") cases_.erase(request.get("case"));
      if (request.kind() == "report") write(request.get("path"));
      return reply;
    } catch (const Error& error) {
      return Message("error").add(
          "message", printable(text("{}{}{}", error.what(), error.help().empty() ? "" : "; ", error.help())));
    } catch (const std::exception& error) {
      return Message("error").add("message", error.what());
    }
  }

 private:
  void greet(const Message& hello) {
    if (hello.get("protocol") != wire::kProtocolVersion) bad_input("the test library is from another version of assay");
    if (!hello.get("profile").empty()) profile_ = engines::load_profile(hello.get("profile"));
  }

  void prepare(const Message& request, Message& reply) {
    const conform::OwnCase own = case_in(request);
    const conform::Case example = conform::prepare(own);
    const Node& node = *example.model.graph->nodes().at(0);
    for (size_t i = 0; i < own.inputs.size(); ++i) {
      const Tensor input = i < node.inputs().size() ? conform::tensor_in(example, node.inputs()[i]) : Tensor();
      engines::add_tensor(reply, "input", input ? input : Tensor::none());
    }
    for (const Value* output : node.outputs()) {
      const Tensor right = conform::tensor_in(example, output);
      if (!is_numeric(right.dtype()))
        bad_input("the case \"{}\" gives {}, and a case must give numbers", own.name, right.type_text());
      engines::add_tensor(reply, "output", engines::unwritten(right.dtype(), right.dims()));
    }
    cases_.insert_or_assign(request.get("case"), std::pair(own, example));
  }

  void judge(const Message& request, Message& reply) {
    const auto& [own, example] = cases_.at(request.get("case"));
    const std::vector results(std::from_range,
                              engines::tensors_in(request) | std::views::transform(&NamedTensor::tensor));
    Section section{.name = own.name, .findings = conform::judge(own, example, results, profile_)};
    const bool is_right = !has_errors(section.findings);
    section.verdict = is_right ? Verdict::kOk : Verdict::kWrong;
    section.summary = name_of(section.verdict);
    reply.add("verdict", section.summary).add("text", text_of(section));
    // A matcher may ask twice.
    const auto [place, is_new] = places_.emplace(request.get("case"), sections_.size());
    (is_new ? sections_.emplace_back() : sections_[place->second]) = section;
  }

  void write(const Path& path) const {
    if (!claim_on(path)) io::claim_report(path, "the report");
    const std::string ending = ending_of(path);
    if (ending == ".xml") return ReportFiles{.junit = path}.write("assay", sections_);
    if (ending == ".md") return ReportFiles{.markdown = path}.write("assay", sections_);
    std::string lines;
    Json cases = Json::array();
    for (const Section& section : sections_) {
      lines += text_of(section);
      cases.push_back(
          {{"name", section.name}, {"verdict", section.summary}, {"findings", finding_list(section.findings).json()}});
    }
    write_file(path, ending == ".json" ? document_of({{"cases", cases}}) : lines);
  }

  Profile profile_;
  std::map<std::string, std::pair<conform::OwnCase, conform::Case>> cases_;
  std::map<std::string, size_t> places_;  // among the sections
  std::vector<Section> sections_;
};

}  // namespace

void serve_tests() {
  wire::Channel channel{Descriptor(wire::kInheritedSocket)};
  TestServer server;
  try {
    for (;;) {
      const auto [id, request] = channel.receive();
      channel.send(id, server.answer(request));
    }
  } catch (const wire::Closed&) {
    return;
  }
}

}  // namespace assay::cli
