#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "worker/backend.h"
#include "worker/carrier.h"
#include "worker/channel.h"
#include "worker/scratch.h"
#include "worker/timing.h"

namespace assay::worker {
namespace {

// However assay ends, its end of the connection closes. The main thread may be deep in an engine by then.
void exit_with_parent(int connection) {
  std::thread([connection] {
    pollfd socket{connection, POLLRDHUP, 0};
    while (::poll(&socket, 1, -1) <= 0) {
    }
    remove_all_scratch();
    std::_Exit(0);
  }).detach();
}

class Server {
 public:
  wire::Message answer(const wire::Message& request) {
    try {
      wire::Message reply("ok");
      dispatch(request, reply);
      return reply;
    } catch (const Failure& failure) {
      return wire::Message("error").add("cause", failure.cause).add("message", failure.what());
    } catch (const std::exception& error) {
      return wire::Message("error").add("cause", "refused").add("message", error.what());
    }
  }

 private:
  void dispatch(const wire::Message& request, wire::Message& reply) {
    if (request.kind() == "hello") {
      greet(request, reply);
    } else if (request.kind() == "load" && backend_) {
      const int64_t start = nanoseconds_now();
      models_[request.get("session")] = backend_->load(request, reply);
      reply.add("span", std::to_string(nanoseconds_now() - start));
    } else if (request.kind() == "time" && models_.count(request.get("session")) > 0) {
      time_model(*models_[request.get("session")], request, reply);
    } else if (request.kind() == "profile" && backend_) {
      backend_->profile(request, reply);
    } else if (request.kind() == "system") {
      read_system(request, reply);
    } else if (request.kind() == "run" && models_.count(request.get("session")) > 0) {
      LoadedModel& model = *models_[request.get("session")];
      request.all("carry").empty() ? model.run(request, reply)
                                   : carriers_[request.get("session")].run(model, request, reply);
    } else if (request.kind() == "variants" && backend_) {
      backend_->list_variants(request, reply);
    } else if (request.kind() == "save" && backend_) {
      backend_->save(request, reply);
    } else if (request.kind() == "compute" && backend_) {
      backend_->compute(request, reply);
    } else if (request.kind() == "unload") {
      carriers_.erase(request.get("session"));
      models_.erase(request.get("session"));
    } else {
      throw Failure("usage", "the request \"" + request.kind() + "\" is unknown or out of turn");
    }
  }

  void greet(const wire::Message& hello, wire::Message& reply) {
    if (hello.get("protocol") != wire::kProtocolVersion) {
      throw Failure("missing", "the worker is from another version of assay");
    }
    backend_ = open_backend(hello);
    backend_->describe(reply);
    reply.add("ability", "carries");
  }

  std::unique_ptr<Backend> backend_;
  std::map<std::string, std::unique_ptr<LoadedModel>> models_;
  std::map<std::string, Carrier> carriers_;
};

// What the engine prints must not get between the messages.
wire::Channel take_standard_streams() {
  Descriptor in(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  Descriptor out(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  ::dup2(Descriptor(::open("/dev/null", O_RDONLY)).get(), STDIN_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  exit_with_parent(in.get());
  return {std::move(in), std::move(out)};
}

[[noreturn]] void serve(wire::Channel channel) {
  // An engine's crash is a result here, and writing its core would take long.
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  Server server;
  try {
    for (;;) {
      const auto [id, request] = channel.receive();
      channel.send(id, server.answer(request));
    }
  } catch (const wire::Closed&) {
    std::_Exit(0);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "assay-worker: %s\n", error.what());
    std::_Exit(1);
  }
}

}  // namespace
}  // namespace assay::worker

int main(int argc, char** argv) {
  using assay::wire::kInheritedSocket;
  if (argc == 2 && std::string_view(argv[1]) == "--stdio") assay::worker::serve(assay::worker::take_standard_streams());
  // The socket must not pass to a program that the engine starts, or the engine's crash would not close it.
  if (::fcntl(kInheritedSocket, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("assay-worker hosts an engine for assay, which starts it when needed.\n", stderr);
    return 2;
  }
  assay::worker::exit_with_parent(kInheritedSocket);
  assay::worker::serve(assay::wire::Channel(assay::Descriptor(kInheritedSocket)));
}
