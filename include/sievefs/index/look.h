#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sievefs/index/rule_reader.h"
#include "sievefs/index/scanner.h"

namespace sievefs {

// One look at one directory. It reads the source with no lock held, and then locks the tree briefly
// to apply what it has read. By then the directory may have left the tree, so each step checks.
class Scanner::Look {
 public:
  Look(Scanner& scanner, const Recheck& recheck, NodeId id, LookListener& listener)
      : scanner_(scanner),
        index_(scanner.index_),
        recheck_(recheck),
        id_(id),
        listener_(listener),
        turn_(scanner.order_, id),
        context_(scanner.context_),
        rules_{context_.filter.get()},
        scope_(recheck.scope) {
    if (!recheck.is_exact) context_.freshness = Freshness::kUsual;
    context_.needs_directory_times =
        recheck.scope == Scope::kListing && !rules_.filter->shows_all_directories();
  }

  std::optional<Error> run();

 private:
  struct Examined {
    std::string_view name;
    std::optional<Finding> found;
    Hint hint;
  };

  void pass_through();
  std::optional<OpenFile> open_directory() const;
  bool read_directory();
  bool apply_own_attributes(const FileStat& stat, bool has_new_watch);
  void read_names(const OpenFile& directory);
  std::vector<Examined> examine_names(const OpenFile& directory);
  void read_listing(const std::shared_ptr<const OpenFile>& shared_directory);
  std::vector<Examined> set_aside_names(std::span<const Examined> entries) const;
  void apply(std::span<const Examined> entries);
  void put(Tree& tree, const Examined& entry, NodeId old);
  void follow_directory(std::string_view name, const Hint& hint, bool is_another, bool has_changed);
  void remove(Tree& tree, NodeId id);
  void remove_unlisted(const Listing* listing);
  bool defers_to_later_look(std::string_view name);
  void note_missing();
  void note_failure(int error);

  // These are in look_rules.cpp.
  bool read_rules(const OpenFile& directory, const Listing* listing);
  OwnRulesPtr store_rules(Tree& tree, const OwnRules::Observation& observation, bool is_listing);
  bool could_show_empty() const;
  bool shows_empty(const OpenFile& directory, const Listing* listing) const;
  void set_shown_empty(Tree& tree, bool is_shown_empty);
  void look_from_outside();

  Scanner& scanner_;
  Index& index_;
  const Recheck& recheck_;
  const NodeId id_;
  LookListener& listener_;
  LookOrder::Turn turn_;
  Examiner::Context context_;

  // After the turn, so that a look with older rules never undoes one with newer.
  Examiner::Rules rules_;
  std::optional<uint64_t> rules_version_;  // The Tree::rules_version() that `rules_` belong to.
  KnownRules known_rules_;
  std::shared_ptr<const ScanParent> subdirectory_parent_;
  Scope scope_;
  bool has_new_rules_ = recheck_.has_new_rules;
  bool is_reading_rules_ = false;
  bool was_empty_ = false;
  bool has_removed_directory_ = false;
  std::optional<Error> failed_guess_;
};

}  // namespace sievefs
