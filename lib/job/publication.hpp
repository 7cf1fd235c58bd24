#pragma once

#include <list>

#include "io/publish/draft.hpp"
#include "job/companion.hpp"
#include "job/route.hpp"

namespace gpuproc {

/// All the files that a job makes or removes: OUT, its parts, its table and its picture. Until
/// publish(), a failure leaves the folder as it was.
class Publication {
 public:
  /// Claims the names, so that a refusal comes before the work; a dry run only checks them. Where
  /// OUT stays as it is, only a table or a picture that it lacks is made. Throws OutputError.
  Publication(const Request& request, const Route& route, const Format& format,
              const Inputs& inputs, ThreadPool& pool);
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  /// Removes the parts that a failed job added.
  ~Publication();

  /// OUT, if the route has one to assemble.
  [[nodiscard]] const Draft& draft() const { return draft_.value(); }

  /// Gives a complete part its name at once, so that a killed job can resume. Thread-safe.
  void publish_part(StagedPath& staged);
  /// Once OUT is in place, deletes the part files of `set`, but for any that are among `spared`.
  void remove_afterwards(const PartSet& set, const Inputs* spared = nullptr);

  [[nodiscard]] bool has_companions() const { return !companions_.empty(); }
  /// Call once OUT is complete. Without an `operation`, the output itself says which made it.
  void make_companions(const Operation* operation, ThreadPool& pool);

  /// If a companion failed, this publishes all else and then throws.
  void publish();

 private:
  void claim_companions(const Request& request, bool only_missing, const Inputs& inputs);
  /// Notes the first failure of work on a companion.
  void attempt(const std::function<void()>& work);

  Place output_;
  bool dry_run_;
  std::optional<Draft> draft_;
  std::list<Companion> companions_;
  std::optional<Error> failure_;
  std::mutex mutex_;
  std::vector<std::filesystem::path> added_parts_;
  std::vector<std::filesystem::path> obsolete_parts_;
};

}  // namespace gpuproc
