// Writes LLVM IR in which every value is a 64-bit word, a condition or a pointer, and compiles it to BPF.
//
// No optimiser runs on it, only LLVM's code generator: an optimiser would undo what makes the code cheap
// to verify. Every access to memory is volatile for the same reason.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "platform/bundle/bpf_image.hpp"
#include "runtime/library/routines.h"

namespace spile::bpf {

class Code;
using Label = LLVMBasicBlockRef;

// What generated code has computed.
struct Value {
  Code* code = nullptr;
  LLVMValueRef llvm = nullptr;
};

// A Value, or a number that is known now.
struct Word {
  Word(Value computed) : value(computed) {}
  Word(std::uint64_t known) : number(known) {}
  Value value;
  std::uint64_t number = 0;
};

enum class Routine : std::uint8_t {
#define SPILE_ENUMERATOR(name, count) name,
  SPILE_ROUTINES(SPILE_ENUMERATOR)
#undef SPILE_ENUMERATOR
};

class Code {
 public:
  // Where several paths meet, each with a word or each with a pointer.
  class Join {
   public:
    explicit Join(Code& code) : code_(code), meeting_(code.label()) {}
    // Ends the current path.
    void arrive(Word word);
    // Goes on from where they meet.
    Value value();

   private:
    Code& code_;
    Label meeting_;
    std::vector<LLVMValueRef> words_;
    std::vector<Label> origins_;
  };

  Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  std::vector<abi::BpfRoutine> compile();
  // Its code is a little longer. See quick/steps.hpp.
  std::vector<abi::BpfRoutine> compile_quickly();

  // Starts a function of words, and writes to it from then on.
  Value begin_function(const std::string& name, unsigned parameters, bool global);
  Value parameter(unsigned index) { return {this, LLVMGetParam(function_, index)}; }
  // A word on the stack, the same one throughout a function.
  Value stack_word() { return {this, stack_word_}; }

  Label label();
  void place(Label label);
  Label here();
  void jump(Label target);
  // Jumps to the label, and writes on from there.
  void continue_at(Label target);
  void branch(Value condition, Label target, Label otherwise);
  // Goes on below when the condition is false.
  void jump_if(Value condition, Label target);
  // For what is rare: the code is kept out of the main path. `body` may end with a jump of its own.
  void rarely(Value condition, const std::function<void()>& body);
  void rarely_jump(Value condition, Label target);
  // `usual`, unless the condition holds and `instead` computes another value.
  Value unless(Value condition, Word usual, const std::function<Word()>& instead);
  // Only the one that is chosen is computed.
  Value either(Value condition, const std::function<Word()>& if_true, const std::function<Word()>& if_false);
  void leave(Word result);

  Value word(std::uint64_t number) { return {this, llvm(number)}; }
  Value apply(LLVMOpcode operation, Word left, Word right);
  Value compare(LLVMIntPredicate predicate, Word left, Word right);
  Value as_word(Value condition);
  Value select(Value condition, Word if_true, Word if_false);

  // A map or a constant that staprun fills in, named "spile_" and `name`.
  Value load_time(const std::string& name);
  Value arena(std::uint32_t offset);
  Value offset(Value pointer, Word bytes);
  Value as_pointer(Value word);
  // Makes the verifier forget that a word is a pointer. Only LLVM's back end can compile this.
  Value as_number(Value word);
  Value load(Value pointer, std::uint32_t at = 0, unsigned bytes = 8);
  void store(Word value, Value pointer, std::uint32_t at = 0, unsigned bytes = 8);
  // Gives what the word was. Also orders memory, as a full barrier does.
  Value exchange(Word value, Value pointer);
  void add_atomically(Word amount, Value pointer);
  // Swaps `value` in if the word is `free`, and gives what it was.
  Value claim(Value pointer, Word value, Word free = 0);

  // Pointers and functions may stand for words among the arguments.
  Value call(Value function, std::initializer_list<Word> arguments);
  Value call(Routine routine, std::initializer_list<Word> arguments);
  // A function of the kernel's, which staprun names "spile_" and `name`.
  Value call_kernel(const std::string& name, std::initializer_list<Word> arguments);
  Value call_helper(unsigned number, std::initializer_list<Word> arguments = {});

 private:
  LLVMTypeRef function_type(unsigned parameters);
  Value call_named(const std::string& name, std::initializer_list<Word> arguments);
  LLVMValueRef symbol(const std::string& name);
  LLVMValueRef llvm(Word word);

  LLVMContextRef context_;
  LLVMModuleRef module_;
  LLVMBuilderRef builder_;
  LLVMTypeRef word_type_;
  LLVMTypeRef pointer_type_;
  LLVMValueRef function_ = nullptr;
  LLVMValueRef stack_word_ = nullptr;
};

// These write the operation into the code. They take words as unsigned.
inline Value operator+(Value left, Word right) {
  return right.value.llvm == nullptr && right.number == 0 ? left : left.code->apply(LLVMAdd, left, right);
}
inline Value operator-(Value left, Word right) { return left.code->apply(LLVMSub, left, right); }
inline Value operator*(Value left, Word right) { return left.code->apply(LLVMMul, left, right); }
inline Value operator&(Value left, Word right) { return left.code->apply(LLVMAnd, left, right); }
inline Value operator|(Value left, Word right) { return left.code->apply(LLVMOr, left, right); }
inline Value operator^(Value left, Word right) { return left.code->apply(LLVMXor, left, right); }
inline Value operator<<(Value left, Word right) { return left.code->apply(LLVMShl, left, right); }
inline Value operator>>(Value left, Word right) { return left.code->apply(LLVMLShr, left, right); }
inline Value operator==(Value left, Word right) { return left.code->compare(LLVMIntEQ, left, right); }
Value operator!=(Value left, Word right);
inline Value operator>(Value left, Word right) { return left.code->compare(LLVMIntUGT, left, right); }
inline Value operator>=(Value left, Word right) { return left.code->compare(LLVMIntUGE, left, right); }
inline Value operator<=(Value left, Word right) { return left.code->compare(LLVMIntULE, left, right); }

}  // namespace spile::bpf
