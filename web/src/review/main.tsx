import { mount } from "../ui/mount";
import { Empty } from "../ui/States";

mount("/review", <Empty title="Nothing here yet" />);
