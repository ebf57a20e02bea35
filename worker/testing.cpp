// The test library. Like the worker it has only the messages in common with the rest of assay.
#include "include/assay/testing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "worker/c_tensors.h"
#include "worker/channel.h"

using assay::Descriptor;
using assay::wire::Message;
using assay::wire::TensorView;

namespace {

thread_local std::string last_message;

// Nothing may be thrown through a C interface.
template <class Result, class Work>
Result guarded(Result failure, const Work& work) noexcept {
  try {
    return work();
  } catch (const assay::wire::Closed&) {
    last_message = "the program assay has ended";
  } catch (const std::exception& error) {
    last_message = error.what();
  }
  return failure;
}

// This library is in lib/assay/testing/ of the installed tree.
std::string program() {
  if (const char* given = std::getenv("ASSAY_PROGRAM")) return given;
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&assay_suite_open), &self);
  return std::filesystem::canonical(self.dli_fname).parent_path() / "../../../bin/assay";
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

void add_input(Message& request, const AssayInput& input) {
  TensorView view = assay::wire::from_c(input.tensor);
  std::string dims;
  for (const int64_t dim : view.dims) dims += std::to_string(dim) + " ";
  request.add("input", std::to_string(input.tensor.type)).add("dims", dims);
  request.add("range", input.low < input.high ? text_of(input.low) + " " + text_of(input.high) : "");
  if (input.tensor.data == nullptr) view = {"", TensorView::kNothing, {}, {}};
  request.add_tensor(view);
}

}  // namespace

struct AssaySuite {
  AssaySuite() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::runtime_error(std::strerror(errno));
    channel = std::make_unique<assay::wire::Channel>(Descriptor(ends[0]));
    const Descriptor theirs(::fcntl(Descriptor(ends[1]).get(), F_DUPFD_CLOEXEC, assay::wire::kInheritedSocket + 1));
    std::string path = program();
    std::string flag = "--serve-tests";
    const std::array<char*, 3> arguments{path.data(), flag.data(), nullptr};
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), assay::wire::kInheritedSocket);
    const int error = ::posix_spawnp(&pid, path.c_str(), &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
      throw std::runtime_error("cannot start " + path + ": " + std::strerror(error) + "; name it in ASSAY_PROGRAM");
  }
  AssaySuite(const AssaySuite&) = delete;
  AssaySuite& operator=(const AssaySuite&) = delete;
  ~AssaySuite() {
    // A child that was forked, as for a death test, leaves the program to its parent.
    if (::getpid() != owner) return;
    ::kill(pid, SIGKILL);
    ::waitpid(pid, nullptr, 0);
  }

  Message ask(const Message& request) {
    const std::scoped_lock lock(mutex);
    channel->send(0, request);
    Message reply = channel->receive().message;
    if (reply.kind() != "ok") throw std::runtime_error(reply.get("message"));
    return reply;
  }

  std::unique_ptr<assay::wire::Channel> channel;
  pid_t pid = 0;
  pid_t owner = ::getpid();
  std::mutex mutex;
  std::atomic<uint64_t> samples = 0;
};

struct AssaySample {
  AssaySuite* suite;
  std::string id;
  Message memory;  // which is mapped privately
  std::vector<TensorView> views;
  std::vector<AssayTensor> inputs, outputs;
};

const char* assay_message() { return last_message.c_str(); }

AssaySuite* assay_suite_open(const char* profile) {
  return guarded<AssaySuite*>(nullptr, [&] {
    auto suite = std::make_unique<AssaySuite>();
    suite->ask(Message("hello").add_view("protocol", assay::wire::kProtocolVersion).add("profile", text_of(profile)));
    return suite.release();
  });
}

AssaySample* assay_sample_make(AssaySuite* suite, const AssayCase* spec) {
  return guarded<AssaySample*>(nullptr, [&] {
    if (spec->size < sizeof(AssayCase)) throw std::runtime_error("the case's size must be sizeof(AssayCase)");
    const std::string id = std::to_string(++suite->samples);
    Message request("prepare");
    request.add("case", id).add("name", text_of(spec->name)).add("operator", text_of(spec->op));
    request.add("attributes", text_of(spec->attributes)).add("opset", std::to_string(spec->opset));
    request.add("outputs", std::to_string(std::max<size_t>(spec->output_count, 1))).add("mode", text_of(spec->mode));
    request.add("values", text_of(spec->values)).add("seed", std::to_string(spec->seed));
    if (spec->rtol != nullptr) request.add("rtol", text_of(*spec->rtol));
    if (spec->atol != nullptr) request.add("atol", text_of(*spec->atol));
    for (size_t i = 0; i < spec->input_count; ++i) add_input(request, spec->inputs[i]);

    auto sample = std::make_unique<AssaySample>(AssaySample{suite, id, suite->ask(request), {}, {}, {}});
    sample->views = sample->memory.tensors();
    for (const TensorView& view : sample->views)
      (view.name == "input" ? sample->inputs : sample->outputs).push_back(assay::wire::to_c(view));
    return sample.release();
  });
}

const AssayTensor* assay_sample_inputs(const AssaySample* sample, size_t* count) {
  *count = sample->inputs.size();
  return sample->inputs.data();
}

const AssayTensor* assay_sample_outputs(const AssaySample* sample, size_t* count) {
  *count = sample->outputs.size();
  return sample->outputs.data();
}

int assay_sample_judge(const AssaySample* sample) {
  return guarded(-1, [&] {
    Message request("judge");
    request.add("case", sample->id);
    for (const AssayTensor& output : sample->outputs) request.add_tensor(assay::wire::from_c(output));
    const Message reply = sample->suite->ask(request);
    last_message = reply.get("text");
    return reply.get("verdict") == "ok" ? 0 : 1;
  });
}

int assay_suite_write_report(AssaySuite* suite, const char* path) {
  return guarded(-1, [&] {
    suite->ask(Message("report").add("path", std::filesystem::absolute(text_of(path))));
    return 0;
  });
}

void assay_sample_free(AssaySample* sample) {
  const std::unique_ptr<AssaySample> owner(sample);
  if (sample != nullptr)
    guarded(false, [&] { return !sample->suite->ask(Message("forget").add("case", sample->id)).kind().empty(); });
}

void assay_suite_free(AssaySuite* suite) { delete suite; }
