#include "assay/serve/serve.h"

#include <algorithm>

#include "assay/base/files.h"
#include "assay/engines/compiled.h"
#include "assay/net/token.h"
#include "assay/serve/routes.h"

namespace assay::serve {
namespace {

constexpr uint64_t kMostInstances = 256, kMostMebibytes = 1 << 14;

std::vector<std::pair<std::string, Path>> named_models(const std::vector<std::string>& arguments) {
  std::vector<std::pair<std::string, Path>> models;
  for (const std::string& argument : arguments) {
    const size_t sign = argument.find('=');
    const bool is_named = sign < argument.find('/') && !is_there(argument);
    const Path path = is_named ? argument.substr(sign + 1) : argument;
    const std::string name = is_named ? argument.substr(0, sign) : path.stem().string();
    if (const std::string_view engine = engines::engine_for_file(path); !engine.empty()) {
      throw Error(Cause::kBadInput, text("{} is a compiled model", path.string()),
                  text("serve its ONNX file with --engine {}:model={}", engine, path.string()));
    }
    if (name.empty() || std::ranges::contains(models, name, [](const auto& each) { return each.first; })) {
      throw Error(Cause::kBadInput, text("{} needs a name of its own", path.string()),
                  text("give it as NAME={}", path.string()));
    }
    models.emplace_back(name, path);
  }
  return models;
}

std::string token_of(const Options& options) {
  if (!options.token_file.empty()) return net::token_in(options.token_file);
  const char* token = std::getenv("ASSAY_TOKEN");  // NOLINT(concurrency-mt-unsafe): no thread has begun
  return token != nullptr ? within("ASSAY_TOKEN", [&] { return net::checked_token(token); }) : "";
}

void check(const Options& options) {
  if (options.instances < 1 || options.instances > kMostInstances)
    bad_input("--instances must be from 1 to {}", kMostInstances);

  if (options.batch_delay_ms.value_or(0) > 10'000) bad_input("--batch-delay may be at most 10000 ms");
  if (options.queue < 1) bad_input("--queue must be at least 1");
  if (options.request_mebibytes < 1 || options.request_mebibytes > kMostMebibytes)
    bad_input("--max-request must be from 1 to {} MiB", kMostMebibytes);
  const engines::Spec spec = engines::Spec::parse(options.engine);
  engines::require_fit_for(engines::Purpose::kServe, spec);
  if (spec.options.contains("model") && options.models.size() > 1) bad_input("an engine with model= serves only one");
}

}  // namespace

void serve(const Options& options, const Events& events) {
  check(options);
  const std::vector<std::pair<std::string, Path>> named = named_models(options.models);
  const std::string token = token_of(options);
  net::Server server(options.host, options.port, 1);

  // Instances use the shadow, which uses the models' metrics, so they end in that order.
  std::list<ServedModel> models;
  Shadow shadow(options);
  const std::shared_ptr<void> stopping(nullptr, [&](void*) { std::ranges::for_each(models, &ServedModel::stop); });

  Report report{.url = server.url(), .is_open_to_others = !server.is_loopback() && token.empty()};
  for (const auto& [name, path] : named) {
    const Progress progress("loading " + name);
    report.models.push_back(models.emplace_back(name, path, options, events.log).summary());
  }
  Routes routes(models, shadow, token);
  server.catch_signals();
  events.started(report);
  const bool is_drained = server.run({.answer = std::bind_front(&Routes::answer, &routes),
                                      .largest_body = options.request_mebibytes << 20,
                                      .precheck = std::bind_front(&Routes::precheck, &routes),
                                      .finish = std::bind_front(&Routes::finish, &routes),
                                      .timeout_seconds = options.read_seconds,
                                      .drain_seconds = options.drain_seconds,
                                      .ends_with_input = options.ends_with_input});
  if (!is_drained) events.gave_up();
}

}  // namespace assay::serve
