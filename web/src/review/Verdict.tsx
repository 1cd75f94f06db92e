import { ThumbsDown, ThumbsUp } from "lucide-react";
import { Badge } from "../ui/Layout";

export function Verdict({ value }: { value: string | null }) {
  if (value !== "positive" && value !== "negative") return <Badge>{value ? "Unsure" : "Not rated"}</Badge>;
  const [tone, Icon, label] =
    value === "positive" ? (["good", ThumbsUp, "Good"] as const) : (["bad", ThumbsDown, "Bad"] as const);
  return (
    <Badge tone={tone}>
      <Icon aria-hidden /> {label}
    </Badge>
  );
}
