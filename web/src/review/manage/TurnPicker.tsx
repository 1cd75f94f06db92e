import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { useDeferredValue, useState } from "react";
import { api, unwrap } from "../../api/client";
import { Button } from "../../ui/Button";
import { Checkbox, Select, TextField } from "../../ui/Field";
import { plural } from "../../ui/format";
import { Empty, ErrorState, Loading } from "../../ui/States";
import { Time } from "../../ui/Time";
import { Verdict } from "../Verdict";

interface TurnPickerProps {
  name: string;
  picked: string[];
  onChange: (picked: string[]) => void;
}

/** What is picked stays picked through other searches. */
export function TurnPicker({ name, picked, onChange }: TurnPickerProps) {
  const [words, setWords] = useState("");
  const [rating, setRating] = useState<"positive" | "negative">();
  const filter = { q: useDeferredValue(words.trim()) || undefined, rating };
  const found = useInfiniteQuery({
    queryKey: ["review", name, "turns", filter],
    queryFn: ({ pageParam: cursor, signal }) =>
      unwrap(
        api.GET("/api/v1/endpoints/{name}/turns", {
          params: { path: { name }, query: { ...filter, cursor } },
          signal,
        }),
      ),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    placeholderData: keepPreviousData,
  });
  const turns = found.data?.pages.flatMap((page) => page.turns) ?? [];
  const shown = turns.map((turn) => turn.id);
  const pick = (ids: string[], isPicked: boolean) =>
    onChange(isPicked ? [...new Set([...picked, ...ids])] : picked.filter((id) => !ids.includes(id)));
  return (
    <div className="stack">
      <div className="review-fields">
        <TextField
          label="Search turns"
          type="search"
          value={words}
          onChange={(event) => setWords(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
        <Select
          label="Rating"
          onChange={(event) => setRating((event.target.value || undefined) as typeof rating)}
        >
          <option value="">Any</option>
          <option value="negative">Bad</option>
          <option value="positive">Good</option>
        </Select>
      </div>
      <div className="turn-picker">
        <div className="row turn-picker-head">
          <Checkbox
            label="All shown"
            checked={shown.length > 0 && shown.every((id) => picked.includes(id))}
            onChange={(event) => pick(shown, event.target.checked)}
          />
          <span className="muted" role="status">
            {plural(picked.length, "turn")} picked
          </span>
        </div>
        {found.isPending && <Loading />}
        {found.error && <ErrorState error={found.error} retry={found.refetch} />}
        {found.isSuccess && turns.length === 0 && !found.hasNextPage && <Empty title="No turns found" />}
        {turns.map((turn) => (
          <Checkbox
            key={turn.id}
            checked={picked.includes(turn.id)}
            onChange={(event) => pick([turn.id], event.target.checked)}
            label={
              <>
                <span className="grow">
                  <span className="truncate">{turn.question || turn.id}</span>
                  <span className="truncate muted small-text">{turn.answer || turn.error}</span>
                </span>
                {turn.positive + turn.negative > 0 && (
                  <Verdict value={turn.negative ? "negative" : "positive"} />
                )}
                <span className="muted small-text wide-only">
                  <Time at={turn.started_at} />
                </span>
              </>
            }
          />
        ))}
        {found.hasNextPage && (
          <Button variant="ghost" busy={found.isFetchingNextPage} onClick={() => found.fetchNextPage()}>
            Show older turns
          </Button>
        )}
      </div>
    </div>
  );
}
