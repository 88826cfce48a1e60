#include "host/unwind/deep_join.h"

#include "host/unwind/code_facts.h"
#include "host/unwind/code_search.h"

// A read is made a moment after its round's samples are fixed, so it may come after some of the
// next round's. A round can also have a read for a wait.
#define READS_SURELY_BEFORE 3
// How often the callers, and each function below them, must be seen for each stray read.
#define CALLERS_A_STRAY 16
#define FUNCTION_A_STRAY 4

void deep_join_deinit(struct deep_join *join)
{
	stack_tree_deinit(&join->tree);
	VEC_FREE(&join->cuts);
	VEC_FREE(&join->functions);
}

static uint32_t module_of(struct code_book *book, const struct walked_frame *frame)
{
	return book->source(book, frame->code, frame->is_return).module;
}

// A rare function may betray a caller that no read has caught. What a library does for a call by
// name does not, and most loops ask the time or call malloc now and then.
static void functions_add(struct deep_join *join, struct code_book *book,
			  const struct walked_frame *frames, size_t count)
{
	uint32_t home = module_of(book, &frames[count - 1]);
	size_t first = join->functions.len;
	bool in_library = false;
	for (size_t i = count - 1; i--;) {
		if (frames[i].code == frames[i + 1].code)
			continue;
		in_library = module_of(book, &frames[i]) != home &&
			     (in_library || facts_follows_direct_call(book, &frames[i + 1]));
		uint32_t function = facts_function(book, &frames[i]);
		size_t at = first;
		while (at < join->functions.len && join->functions.at[at] != function)
			at++;
		if (at == join->functions.len && !in_library && !facts_is_stub(book, &frames[i]))
			VEC_PUSH(&join->functions, function);
	}
}

uint32_t deep_join_add_cut(struct deep_join *join, struct code_book *book, struct deep_cut cut,
			   const struct walked_frame *frames, size_t count)
{
	cut.inner_slot = frames[count - 1].slot;
	cut.function = facts_function(book, &frames[count - 1]);
	cut.first = (uint32_t)join->functions.len;
	functions_add(join, book, frames, count);
	cut.functions = (uint32_t)join->functions.len - cut.first;
	return 1 + (uint32_t)VEC_PUSH(&join->cuts, cut);
}

// One chain of callers that was seen above a frame at which a copy was cut.
struct candidate {
	uint32_t caller, callee, next;
	struct sighting seen;
	// Set in the first of a list: the one without a true rival, or 0, and the reads of the
	// others.
	bool is_judged;
	uint32_t winner, stray_reads;
};

// What a node has to do with the functions on its way from the root.
struct node_note {
	uint64_t set;	 // a hash of them all, which does not depend on where their frames are
	uint32_t newest; // the node that brought the last new one
	uint8_t repeats; // 0 if unknown, or whether some call on the way may be in a loop
	bool is_wanted;
};

struct verdicts {
	struct deep_join *join;
	struct code_book *book;
	struct stack_node *nodes;
	struct node_note *notes;
	struct map frames; // by a cut's slot, function and base: one more than its first candidate
	VEC(struct candidate) candidates;
	struct map by_caller; // candidates, by their caller and the function
	struct map sizes;     // tallies, by a candidate and the slot of its frame's callee
	struct map scores;    // tallies, by a set of callers and a function; function 0 marks a set
};

// A weight in the low half and its openings in the high one, so that both add up at once.
static uint64_t tally_of(const struct sighting *seen)
{
	return (uint64_t)seen->openings << 32 | seen->weight;
}

// Reads are made only for deep samples, so none catches a brief caller with which a deep run opens.
// Its samples are few beside those of the callers that follow, so openings count by their share.
static uint64_t tally_sightings(uint64_t tally, uint32_t total)
{
	uint64_t weight = (uint32_t)tally;
	uint64_t openings = tally >> 32;
	return weight - openings + (total > weight ? openings * weight / total : openings);
}

static uint64_t frame_key(uint32_t function, uint32_t base)
{
	return (uint64_t)function << 32 | base;
}

static void candidates_find(struct verdicts *all)
{
	VEC_PUSH(&all->candidates, { 0 }); // ends each list
	VEC_EACH(cut, &all->join->cuts)
		map_claim(&all->frames, cut->slot, frame_key(cut->function, cut->base))->value = 1;
	for (size_t i = all->join->tree.nodes.len; --i;) {
		const struct stack_node *node = &all->nodes[i];
		struct stack_node *caller = &all->nodes[node->parent];
		sighting_add(&caller->seen, node->seen);
		struct map_slot *list = map_probe(&all->frames, caller->frame.slot,
						  frame_key(node->function, node->base));
		if (!list->value)
			continue;
		struct map_slot *known = map_claim(&all->by_caller, node->parent, node->function);
		if (!known->value) {
			known->value = VEC_PUSH(&all->candidates,
						{ node->parent, (uint32_t)i,
						  (uint32_t)list->value - 1, SIGHTING_NONE });
			list->value = known->value + 1;
		}
		sighting_add(&all->candidates.at[known->value].seen, node->seen);
		if (node->seen.weight)
			map_claim(&all->sizes, known->value, node->frame.slot)->value +=
				tally_of(&node->seen);
	}
}

static uint32_t older_function(const struct verdicts *all, uint32_t newest)
{
	return all->notes[all->nodes[newest].parent].newest;
}

static void sets_find(struct verdicts *all)
{
	for (uint32_t i = 1; i < all->join->tree.nodes.len; i++) {
		const struct stack_node *node = &all->nodes[i];
		struct node_note *note = &all->notes[i];
		*note = all->notes[node->parent];
		uint32_t same = note->newest;
		while (same && all->nodes[same].function != node->function)
			same = older_function(all, same);
		if (same)
			continue;
		note->newest = i;
		note->set = (note->set ^ note->set >> 29 ^ node->function) * 0x9e3779b97f4a7c15ULL;
	}
}

// A function counts for each set of callers above it, and for those that it is a part of.
static void scores_find(struct verdicts *all)
{
	size_t count = all->join->tree.nodes.len;
	for (size_t i = 1; i < all->candidates.len; i++)
		map_claim(&all->scores, all->notes[all->candidates.at[i].caller].set, 0)->value = 1;
	for (uint32_t i = 1; i < count; i++)
		all->notes[i].is_wanted =
			all->notes[i].newest == i && map_get(&all->scores, all->notes[i].set, 0);
	for (uint32_t i = 1; i < count; i++) {
		uint64_t tally = tally_of(&all->nodes[i].seen);
		bool is_wanted = all->notes[i].is_wanted;
		if (all->notes[i].newest != i || !tally)
			continue;
		for (uint32_t outer = i; outer; outer = older_function(all, outer)) {
			if (all->notes[outer].is_wanted)
				map_claim(&all->scores, all->notes[outer].set,
					  all->nodes[i].function)
					->value += tally;
			if (is_wanted && outer != i)
				map_claim(&all->scores, all->notes[i].set,
					  all->nodes[outer].function)
					->value += tally;
		}
	}
}

// A base is what the sample itself had above the read, and other goroutines may have the same.
static bool may_come_back(struct verdicts *all, uint32_t caller)
{
	uint32_t known = caller;
	if (all->nodes[caller].base)
		return true;
	while (known && !all->notes[known].repeats &&
	       !facts_may_repeat(all->book, &all->nodes[known].frame))
		known = all->nodes[known].parent;
	bool repeats = known && all->notes[known].repeats != ANSWER_NO;
	for (; caller != known; caller = all->nodes[caller].parent)
		all->notes[caller].repeats = repeats ? ANSWER_YES : ANSWER_NO;
	return repeats;
}

// Frames that have returned stay in memory, so any call through a pointer at the right depth seems
// to be their caller. Only a call in a third binary, as within printf, is put down to that.
static bool may_be_stray(const struct verdicts *all, const struct candidate *rival, uint32_t usual)
{
	const struct stack_node *callee = &all->nodes[rival->callee];
	const struct stack_node *caller = &all->nodes[rival->caller];
	for (; usual && caller->parent && caller->frame.slot == all->nodes[usual].frame.slot &&
	       caller->frame.location == all->nodes[usual].frame.location;
	     usual = all->nodes[usual].parent) {
		callee = caller;
		caller = &all->nodes[caller->parent];
	}
	struct code_book *book = all->book;
	uint32_t module = module_of(book, &caller->frame);
	bool is_outsider = usual && module != module_of(book, &callee->frame) &&
			   module != module_of(book, &all->nodes[usual].frame);
	return is_outsider && !rival->seen.is_exact &&
	       facts_call_fit(book, &caller->frame, &callee->frame) != CALL_CERTAIN;
}

static void list_judge(struct verdicts *all, uint32_t first)
{
	struct candidate *at = all->candidates.at;
	uint32_t best = first;
	at[first].is_judged = true;
	for (uint32_t i = first; i; i = at[i].next)
		best = at[i].seen.weight > at[best].seen.weight ? i : best;
	for (uint32_t i = first; i; i = at[i].next) {
		if (i != best && !may_be_stray(all, &at[i], at[best].caller))
			return;
		at[first].stray_reads += i == best ? 0 : at[i].seen.reads;
	}
	if (!at[best].seen.is_rootless &&
	    at[best].seen.weight >= (uint64_t)CALLERS_A_STRAY * at[first].stray_reads)
		at[first].winner = best;
}

static bool is_often_seen(const struct verdicts *all, const struct deep_cut *cut,
			  const struct candidate *list)
{
	const struct candidate *winner = &all->candidates.at[list->winner];
	uint64_t set = all->notes[winner->caller].set;
	uint32_t total = (uint32_t)map_get(&all->scores, set, cut->function);
	uint64_t least = DEEP_JOIN_SIGHTINGS + (uint64_t)FUNCTION_A_STRAY * list->stray_reads;
	// Complete samples do not show that these callers ever go beyond the copy.
	if (winner->seen.deep_weight < DEEP_JOIN_SIGHTINGS)
		return false;
	for (uint32_t i = 0; i < cut->functions; i++)
		if (tally_sightings(
			    map_get(&all->scores, set, all->join->functions.at[cut->first + i]),
			    total) < least)
			return false;
	return tally_sightings(map_get(&all->sizes, list->winner, cut->inner_slot),
			       winner->seen.weight) >= least;
}

// longjmp and exceptions make loops that the code does not show.
static bool is_interrupted(const struct verdicts *all, uint32_t first, const struct candidate *one)
{
	for (uint32_t i = first; i; i = all->candidates.at[i].next) {
		const struct candidate *other = &all->candidates.at[i];
		if (other != one && other->seen.last_read > one->seen.first_read &&
		    other->seen.first_read < one->seen.last_read)
			return true;
	}
	return false;
}

static uint32_t caller_of(struct verdicts *all, const struct deep_cut *cut)
{
	uint32_t first =
		(uint32_t)map_get(&all->frames, cut->slot, frame_key(cut->function, cut->base)) - 1;
	for (uint32_t i = first; i; i = all->candidates.at[i].next) {
		const struct candidate *one = &all->candidates.at[i];
		if ((uint64_t)one->seen.first_read + READS_SURELY_BEFORE <= cut->reads &&
		    one->seen.last_item >= cut->item && !one->seen.is_rootless &&
		    !may_come_back(all, one->caller)) {
			if (is_interrupted(all, first, one))
				break;
			return one->caller;
		}
	}
	const struct candidate *list = &all->candidates.at[first];
	if (first && !list->is_judged)
		list_judge(all, first);
	return list->winner && is_often_seen(all, cut, list)
		       ? all->candidates.at[list->winner].caller
		       : STACK_TREE_ROOT;
}

void deep_join_decide(struct deep_join *join, struct code_book *book)
{
	if (!join->cuts.len || !join->tree.nodes.len || join->tree.is_full)
		return;
	SCOPED_FREE struct node_note *notes = mem_zalloc(join->tree.nodes.len, sizeof(*notes));
	struct verdicts all = { join, book, join->tree.nodes.at, notes };
	candidates_find(&all);
	sets_find(&all);
	scores_find(&all);
	VEC_EACH(cut, &join->cuts)
		cut->caller = caller_of(&all, cut);
	map_deinit(&all.frames);
	map_deinit(&all.by_caller);
	map_deinit(&all.sizes);
	map_deinit(&all.scores);
	VEC_FREE(&all.candidates);
}

bool deep_join_callers(const struct deep_join *join, uint32_t cut, struct u32_vec *locations)
{
	const struct stack_node *nodes = join->tree.nodes.at;
	uint32_t caller = join->cuts.at[cut - 1].caller;
	size_t first = locations->len;
	if (!caller)
		return false;
	for (uint32_t node = caller; node != nodes[caller].base; node = nodes[node].parent)
		VEC_PUSH(locations, nodes[node].frame.location);
	for (size_t low = first, high = locations->len; low + 1 < high; low++) {
		uint32_t location = locations->at[--high];
		locations->at[high] = locations->at[low];
		locations->at[low] = location;
	}
	return true;
}
