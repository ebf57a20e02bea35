#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "worker/message.h"

// What the worker needs from each native engine. Requests and replies are those of docs/architecture.md.
namespace assay::worker {

using Options = std::map<std::string, std::string>;

// Becomes an "error" reply.
struct Failure : std::runtime_error {
  // `why` is "usage", "missing", "provider" or "refused".
  Failure(std::string why, const std::string& message) : std::runtime_error(message), cause(std::move(why)) {}

  std::string cause;
};

class LoadedModel {
 public:
  virtual ~LoadedModel() = default;
  virtual void run(const wire::Message& request, wire::Message& reply) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;
  virtual void describe(wire::Message& reply) const = 0;
  virtual std::unique_ptr<LoadedModel> load(const wire::Message& request, wire::Message& reply) = 0;
  virtual void list_variants(const wire::Message& request, wire::Message& reply) = 0;
};

// A request's fields `option`, each "key=value".
inline Options options_in(const wire::Message& request) {
  Options options;
  for (const std::string_view option : request.all("option")) {
    const size_t equals = option.find('=');
    options[std::string(option.substr(0, equals))] = option.substr(equals + 1);
  }
  return options;
}

std::unique_ptr<Backend> open_ort(const wire::Message& hello, const Options& options);

}  // namespace assay::worker
