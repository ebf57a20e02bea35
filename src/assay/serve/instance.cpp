#include "assay/serve/instance.h"

#include <csignal>
#include <ranges>

#include "assay/engines/fixed_shapes.h"
#include "assay/serve/batching.h"

namespace assay::serve {
namespace {

using engines::EngineFailure;

constexpr double kLongestBackoff = 30;
constexpr auto kIsDown = "the engine is down, and the server's log says why\ntry again later";

// Ctrl-C and a service manager signal the workers too, and those must last through the drain. They inherit the mask of
// the thread that starts them, and end with this process.
void block_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Instance::Instance(Shared& shared, const Inspection& inspect) : shared_(shared), files_(shared.files) {
  std::future<void> has_started = first_start_.get_future();
  thread_ = std::jthread([&](const std::stop_token& stop) {
    block_signals();
    try {
      start();
      if (started_) inspect(*started_, *session_);
    } catch (const std::exception&) {
      return first_start_.set_exception(std::current_exception());
    }
    first_start_.set_value();
    work(stop);
  });
  has_started.get();
}

void Instance::start() {
  const bench::Workload& work = *shared_.setup.work;
  files_ = shared_.files.reopened();
  const bench::StartedEngine& started = started_.emplace(shared_.setup, shared_.plan);
  std::unique_ptr<engines::Session> session = started.engine->load(started.model);
  try {
    if (work.feeds.size() >= started.model.graph->required_inputs().size()) session->run(work.feeds);
  } catch (const EngineFailure& failure) {
    // It only warms the engine up, and generated inputs need not suit the model.
    // A remote service sees the model first in this run, so its refusal may mean that it has no such model.
    const bool is_service = engines::descriptor_of(started.engine->info().name).is_service();
    if (failure.kind() != EngineFailure::Kind::kRefusal || is_service) throw;
  }
  files_.require_unwritten();
  files_.require_in_place();
  session_ = std::move(session);
  shared_.metrics.change([](Counts& counts) { ++counts.ready; });
}

void Instance::drop_worker(const Error& error) {
  session_.reset();
  started_.reset();
  shared_.metrics.change([](Counts& counts) {
    --counts.ready;
    ++counts.restarts;
  });
  shared_.log({.rule = Rule::kWorkerLost,
               .severity = Severity::kWarning,
               .message = text("{}: {}", shared_.name, error.what()),
               .help = "it is started again, and its requests get a second try"});
}

// Ends the worker if its weights may no longer be those of the start. A file that was only replaced by another lives
// on for a worker that has loaded it.
bool Instance::has_same_files() {
  try {
    files_.require_unwritten();
    if (engines::loads_for_each_shape(*session_)) files_.require_in_place();
    return true;
  } catch (const Error& error) {
    drop_worker(error);
    return false;
  }
}

// Makes one attempt. After a failure it waits, twice as long each time.
void Instance::restart(const std::stop_token& stop) {
  try {
    start();
    backoff_seconds_ = 0;
  } catch (const std::exception& error) {
    backoff_seconds_ = std::clamp(2 * backoff_seconds_, 0.5, kLongestBackoff);
    shared_.log({.rule = Rule::kWorkerLost,
                 .severity = Severity::kWarning,
                 .message = text("{} could not be started again: {}", shared_.name, error.what()),
                 .help = text("the next try is in {} s", backoff_seconds_)});
    started_.reset();
    wait_out_backoff(stop);
  }
}

// While no instance has a worker, requests are turned away and not left to wait.
void Instance::wait_out_backoff(const std::stop_token& stop) {
  const std::atomic<int64_t> one_row = 1;
  for (const Stopwatch stopwatch; stopwatch.seconds() < backoff_seconds_ && !stop.stop_requested();) {
    if (shared_.metrics.counts().ready > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    } else {
      for (const Job& job : shared_.queue.take(one_row, stop)) job.fail(503, kIsDown);
    }
  }
}

void Instance::work(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (!session_) {
      restart(stop);
    } else if (const std::vector<Job> batch = shared_.queue.take(shared_.most_rows, stop); !batch.empty()) {
      run(batch, stop, false);
    } else if (has_same_files()) {
      try {
        if (started_) started_->engine->read_system({});  // This call detects a worker that died while idle.
      } catch (const Error& error) {
        drop_worker(error);
      }
    }
  }
}

// Returns false if the outputs cannot be split among the requests, or if the model's files changed during the run.
bool Instance::try_to_run(std::span<const Job> batch) {
  const std::vector<TensorMap> parts(std::from_range, batch | std::views::transform(&Job::feeds));
  const TensorMap feeds = parts.size() == 1 ? parts[0] : joined(parts);
  const Stopwatch stopwatch;
  const std::vector<Tensor> outputs = session_->run(feeds);
  const double took = stopwatch.seconds();
  if (!has_same_files()) return false;
  std::vector<std::vector<Tensor>> shares =
      parts.size() == 1 ? std::vector<std::vector<Tensor>>{outputs} : split_outputs(outputs, parts);
  if (shares.empty()) return false;
  shared_.metrics.change([&](Counts& counts) {
    ++counts.runs;
    counts.rows += shared_.most_rows > 1 ? rows_in(feeds) : 1;
    counts.compute_seconds += took * static_cast<double>(batch.size());
    for (const Job& job : batch) counts.queue_seconds += job.age.seconds() - stopwatch.seconds();
  });
  for (const auto [job, share] : std::views::zip(batch, shares)) job.finish(job.feeds, std::move(share));
  return true;
}

// After any failure each request is tried alone, so that a bad one harms no other.
void Instance::run(std::span<const Job> batch, const std::stop_token& stop, bool is_retry) {
  const bool is_alone = batch.size() == 1;
  if (!(session_ && has_same_files()) && backoff_seconds_ == 0) restart(stop);
  if (!session_) {
    for (const Job& job : batch) job.fail(503, kIsDown);
    return;
  }
  try {
    if (try_to_run(batch)) return;
    if (is_alone && is_retry) return batch[0].fail(503, "the model's files have changed\ntry again later");
  } catch (const EngineFailure& failure) {
    const bool is_refusal = failure.kind() == EngineFailure::Kind::kRefusal;
    if (!is_refusal) drop_worker(failure);
    if (is_alone && (is_retry || is_refusal || failure.kind() == EngineFailure::Kind::kHang))
      return batch[0].fail(is_refusal ? 400 : 500, failure.what());
  } catch (const std::exception&) {
    if (is_alone) return batch[0].finish(batch[0].feeds, std::unexpected(net::response_to_exception()));
  }
  for (const Job& job : batch) run({&job, 1}, stop, true);
}

}  // namespace assay::serve
