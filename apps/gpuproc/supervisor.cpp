#include "apps/gpuproc/supervisor.hpp"

#include <cstring>
#include <span>

#include "apps/gpuproc/console.hpp"
#include "apps/gpuproc/worker.hpp"

namespace gpuproc {
namespace {

/// The kinds of message. The subject of each is a file.
enum News { kStarted, kReads, kComputed, kSucceeded, kFailed };

class Supervisor {
 public:
  Supervisor(Batch& batch, bool json)
      : batch_(batch), json_(json), waiting_(batch.share().begin(), batch.share().end()) {}

  Index run() {
    if (batch_.replaces_files()) survey();
    do {  // Once even without files, so that a bad device or folder is refused.
      run_worker(suspects_.empty() ? std::vector(waiting_.begin(), waiting_.end())
                                   : std::vector{suspects_.extract(suspects_.begin()).value()});
    } while (!waiting_.empty());
    return failures_;
  }

 private:
  /// Finds the files that the inputs link to, before any is replaced.
  void survey() {
    for (Index next = 0; next < batch_.input_count();) {
      const auto work = [this, next](const Send& send) {
        for (Index file = next; file < batch_.input_count(); ++file) {
          const std::vector<Batch::Identity> read = batch_.files_read_by(file);
          send({kReads, file,
                std::string(reinterpret_cast<const char*>(read.data()),
                            std::span(read).size_bytes())});
        }
      };
      const auto receive = [this, &next](const Message& message) {
        Batch::Identity identity{};
        for (std::size_t at = 0; at < message.text.size(); at += sizeof identity) {
          std::memcpy(identity.data(), &message.text[at], sizeof identity);
          batch_.spare(identity);
        }
        next = message.subject + 1;
      };
      if (!run_in_worker(work, receive)) return;
      if (waiting_.contains(next)) suspects_.insert(next);
      ++next;
    }
  }

  void run_worker(const std::vector<Index>& files) {
    const auto work = [&](const Send& send) {
      const auto tell = [&send](News news) {
        return [&send, news](Index file) { send({news, file}); };
      };
      const auto report = [&](News news) {
        return [&, news](Index file, const Report& facts) {
          send({news, file, text_of(file, facts)});
        };
      };
      batch_.run(files, {tell(kStarted), tell(kComputed), report(kSucceeded), report(kFailed)});
    };
    const std::size_t before = waiting_.size();
    std::set<Index> begun;
    const auto receive = [&](const Message& message) {
      if (message.kind == kStarted) {
        begun.insert(message.subject);
      } else if (message.kind == kComputed) {
        batch_.allow_overwriting(message.subject);
      } else {
        begun.erase(message.subject);
        finish(message.subject, message.kind == kFailed, message.text);
      }
    };
    // Among several files a hang may be suspected early, since each then gets its full time alone.
    const std::optional<Error> loss =
        run_in_worker(work, receive, files.size() == 1 ? kPatience : kPatience / 3);
    if (!loss) return;
    if (begun.empty() && waiting_.size() == before) throw Error(*loss);  // No file is at fault.
    if (files.size() == 1 && !begun.empty()) {
      finish(files.front(), true, text_of(files.front(), batch_.give_up(files.front(), *loss)));
    } else {
      suspects_.merge(begun);
    }
  }

  /// What to print for a file.
  [[nodiscard]] std::string text_of(Index file, const Report& report) const {
    if (json_) return Json(report.facts).text();
    if (report.plan.empty()) return "";
    std::string text = printable(batch_.output_of(file) + ":");
    for (const std::string& line : report.plan) text += "\n" + printable(line);
    return text;
  }

  /// Prints in the order of the files.
  void finish(Index file, bool failed, const std::string& text) {
    waiting_.erase(file);
    failures_ += failed ? 1 : 0;
    bar_.show(1 -
              static_cast<double>(waiting_.size()) / static_cast<double>(batch_.share().size()));
    if (!text.empty()) unprinted_[file] = text;
    while (!unprinted_.empty() &&
           (waiting_.empty() || unprinted_.begin()->first < *waiting_.begin())) {
      print_line(unprinted_.extract(unprinted_.begin()).mapped());
    }
  }

  Batch& batch_;
  bool json_;
  std::set<Index> waiting_;
  std::set<Index> suspects_;  // Some of those.
  std::map<Index, std::string> unprinted_;
  Index failures_ = 0;
  ProgressBar bar_;
};

}  // namespace

Index supervise(Batch& batch, bool json) { return Supervisor(batch, json).run(); }

}  // namespace gpuproc
