import { Columns2, ListTree, SearchX, SlidersHorizontal, SquarePen, X } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Link, Navigate, useSearchParams } from "react-router";
import type { Json } from "../api/json";
import { Composer } from "../chat/Composer";
import type { Item } from "../chat/items";
import { useConversation } from "../chat/useConversation";
import { NoEndpoints } from "../endpoints/NoEndpoints";
import { canQuery, type Endpoint, invocationsPath, isModel, useEndpoints } from "../endpoints/queries";
import { Button } from "../ui/Button";
import { Page, useTitle } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { Segmented } from "../ui/Tabs";
import { Lane } from "./Lane";
import { RawCall } from "./RawCall";
import { SettingsPanel } from "./SettingsPanel";
import { fieldsOf, NO_SETTINGS, ORIGIN_HEADER } from "./settings";
import type { Target } from "./TargetPicker";
import { TracePanel } from "./TracePanel";
import "./playground.css";

const MODES = { chat: "Chat", json: "JSON" };
const PANELS = { trace: "Trace", settings: "Settings" };
// Narrower than this, a panel takes the place of the chat. playground.css has the same width.
const HAS_ROOM = matchMedia("(min-width: 1001px)");

type Panel = keyof typeof PANELS;

/** The address holds `endpoint`, `version` and `mode`, and for a comparison `endpoint2` and `version2`. */
export function PlaygroundPage() {
  const query = useEndpoints();
  const [search] = useSearchParams();
  return (
    <div className="playground">
      <Loaded query={query}>
        {(visible) => {
          const endpoints = visible.filter(canQuery);
          const usual = endpoints.find((one) => one.is_ready && !isModel(one)) ?? endpoints[0];
          if (!search.has("endpoint")) {
            return usual ? (
              <Navigate replace to={`?endpoint=${usual.name}`} />
            ) : (
              <Page title="Playground">
                <NoEndpoints />
              </Page>
            );
          }
          const first = targetOf(endpoints, search, "");
          const second = targetOf(endpoints, search, "2");
          if (first && (second || !search.has("endpoint2")))
            return <Playground endpoints={endpoints} first={first} second={second} />;
          return (
            <Page title="Playground">
              <Empty title="This endpoint or version cannot be called" icon={SearchX}>
                <p>It may have been deleted, or you may need a grant to query it.</p>
                <Link to="/playground">Choose another</Link>
              </Empty>
            </Page>
          );
        }}
      </Loaded>
    </div>
  );
}

function targetOf(endpoints: Endpoint[], search: URLSearchParams, suffix: string): Target | undefined {
  const endpoint = endpoints.find(({ name }) => name === search.get(`endpoint${suffix}`));
  const version = search.get(`version${suffix}`) ?? "";
  if (endpoint && (!version || endpoint.versions.some(({ name }) => name === version)))
    return { endpoint, version };
}

function useLane(target: Target, fields: Json) {
  const url = invocationsPath(target.endpoint.name, target.version);
  return {
    target,
    url,
    conversation: useConversation({
      url,
      headers: ORIGIN_HEADER,
      body: { ...fields, databricks_options: { return_trace: true } },
    }),
  };
}

function Playground({ endpoints, first, second }: { endpoints: Endpoint[]; first: Target; second?: Target }) {
  useTitle("Playground");
  const [search, setSearch] = useSearchParams();
  const [settings, setSettings] = useState(NO_SETTINGS);
  const [panel, setPanel] = useState<Panel | undefined>(HAS_ROOM.matches && !second ? "trace" : undefined);
  const [chosen, setChosen] = useState<{ lane: number; turn: number }>();
  const { fields, problems } = useMemo(() => fieldsOf(settings), [settings]);
  const canSend = Object.keys(problems).length === 0;
  const left = useLane(first, fields);
  const right = useLane(second ?? first, fields);
  const lanes = second ? [left, right] : [left];
  const tracedLane = lanes[chosen?.lane ?? 0] ?? left;
  const traced = tracedLane.conversation.turns.at(chosen?.turn ?? -1);

  function startAgain() {
    for (const { conversation } of [left, right]) conversation.reset();
    setChosen(undefined);
  }
  // biome-ignore lint/correctness/useExhaustiveDependencies: one agent's conversation must not be sent to another.
  useEffect(startAgain, [lanes.map((lane) => lane.url).join()]);

  function send(input: string | Item[]) {
    for (const { conversation } of lanes) conversation.send(input);
    setChosen(undefined);
  }

  function go(changes: Record<string, string>) {
    setSearch(Object.entries({ ...Object.fromEntries(search), ...changes }).filter(([, value]) => value));
  }

  function toggleComparison() {
    if (second) return go({ endpoint2: "", version2: "" });
    const ready = first.endpoint.versions.filter(({ state }) => state === "ready").map(({ name }) => name);
    const version = first.version || (ready.at(-2) ?? "");
    const version2 = ready.length > 1 ? ready.findLast((name) => name !== version) : "";
    go({ version, endpoint2: first.endpoint.name, version2: version2 ?? "" });
    setPanel(undefined);
  }

  const toggle = (name: Panel) => ({
    "aria-pressed": panel === name,
    onClick: () => setPanel(panel === name ? undefined : name),
  });
  const added = Object.keys(fields).length;
  const chats = first.endpoint.versions.some(({ style }) => style !== "PythonModel");
  const mode = (search.get("mode") ?? (chats ? "chat" : "json")) === "json" ? "json" : "chat";
  const heading = (
    <>
      <h1>Playground</h1>
      <div className="grow">
        <Segmented label="Mode" options={MODES} value={mode} onChange={(next) => go({ mode: next })} />
      </div>
    </>
  );
  if (mode === "json") {
    return (
      <>
        <div className="playground-head">{heading}</div>
        <RawCall
          target={first}
          endpoints={endpoints}
          onTarget={(endpoint, version) => go({ endpoint, version })}
        />
      </>
    );
  }
  return (
    <>
      <div className="playground-head">
        {heading}
        <Button variant="ghost" icon={SquarePen} onClick={startAgain}>
          <span>New chat</span>
        </Button>
        <Button variant="ghost" icon={Columns2} aria-pressed={lanes.length > 1} onClick={toggleComparison}>
          <span>Compare</span>
        </Button>
        <Button variant="ghost" icon={SlidersHorizontal} {...toggle("settings")}>
          <span>Settings{added > 0 && ` (${added})`}</span>
        </Button>
        <Button variant="ghost" icon={ListTree} {...toggle("trace")}>
          <span>Trace</span>
        </Button>
      </div>
      <div className="playground-body">
        <div className="playground-chat">
          <div className="lanes">
            {lanes.map(({ target, conversation }, lane) => (
              <Lane
                key={lane}
                label={second ? `${lane ? "Second" : "First"} chat` : "Chat"}
                {...{ target, conversation, endpoints, canSend }}
                traced={panel === "trace" ? traced : undefined}
                onTarget={(endpoint, version) =>
                  go(lane ? { endpoint2: endpoint, version2: version } : { endpoint, version })
                }
                onAsk={send}
                onTrace={(turn) => {
                  setChosen({ lane, turn });
                  setPanel("trace");
                }}
              />
            ))}
          </div>
          {!canSend && (
            <div className="composer">
              <Notice tone="warn">Correct the settings before you send.</Notice>
            </div>
          )}
          <Composer
            canAttach
            disabled={!canSend}
            placeholder={second ? "Ask both…" : `Ask ${first.endpoint.name}…`}
            isBusy={lanes.some((lane) => lane.conversation.isBusy)}
            onStop={() => {
              for (const { conversation } of lanes) conversation.stop();
            }}
            onSend={send}
          />
        </div>
        {panel && (
          <aside className={`panel ${panel}-panel`} aria-label={PANELS[panel]}>
            <div className="lane-head">
              <h2 className="grow">{PANELS[panel]}</h2>
              <Button
                variant="ghost"
                small
                icon={X}
                label="Close the panel"
                onClick={() => setPanel(undefined)}
              />
            </div>
            <div className="panel-body stack">
              {panel === "trace" ? (
                <TracePanel endpoint={tracedLane.target.endpoint} turn={traced} />
              ) : (
                <SettingsPanel
                  endpoint={first.endpoint.name}
                  settings={settings}
                  problems={problems}
                  onChange={setSettings}
                />
              )}
            </div>
          </aside>
        )}
      </div>
    </>
  );
}
