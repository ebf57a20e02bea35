#include "assay/scenario/tokenizer.h"

#include "assay/base/unicode.h"
#include "assay/inputs/companions.h"

namespace assay::scenario {

Tokenizer::Tokenizer(const Model& model, const Path& given)
    : model_(model.origin), file_(given.empty() ? inputs::file_beside(model.origin, inputs::kTokenizerFile) : given) {}

wire::Message Tokenizer::ask(const wire::Message& request) {
  const auto checked = [&](wire::Message reply) {
    if (reply.kind() == "ok") return reply;
    worker_.reset();
    if (reply.get("cause") == "missing")
      throw Error(Cause::kUnavailable, "text needs Hugging Face's tokenizers: " + engines::complaint_in(reply),
                  "pip install tokenizers beside assay");
    bad_input("{}: {}", file_.string(), engines::complaint_in(reply));
  };
  if (file_.empty())
    throw Error(Cause::kBadInput, text("text needs a tokeniser, and no tokenizer.json lies beside {}", model_.string()),
                "name one with --tokenizer");
  if (!worker_) {
    wire::Message hello("hello");
    hello.add_view("protocol", wire::kProtocolVersion).add("tokenizer", decode_text(Bytes::map(file_).view()));
    engines::Spec anywhere;
    worker_ =
        std::make_unique<engines::WorkerProcess>(engines::python_host(anywhere, {"tokenizers"}), engines::TimeLimits());
    checked(worker_->ask(hello, "starting"));
  }
  return checked(worker_->ask(request, "tokenising"));
}

std::vector<Tokens> Tokenizer::encode(std::span<const std::string> texts, int64_t longest) {
  wire::Message request("tokenize");
  request.add("longest", std::to_string(longest));
  for (const std::string& each : texts) request.add_view("text", each);
  const wire::Message reply = ask(request);
  std::vector<Tokens> all;
  for (std::string_view packed : reply.all("tokens")) {
    Tokens& tokens = all.emplace_back();
    while (!packed.empty()) tokens.push_back(static_cast<int64_t>(wire::take_number(packed)));
  }
  return all;
}

std::string Tokenizer::decode(const Tokens& tokens) {
  std::string packed;
  for (const int64_t token : tokens) wire::append_number(packed, token);
  try {
    return ask(wire::Message("tokenize").add("tokens", packed)).get("text");
  } catch (const Error&) {
    file_.clear();
    return {};
  }
}

}  // namespace assay::scenario
