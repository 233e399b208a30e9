// Code generated from hooks.proto. DO NOT EDIT.

package abi

// Append appends m's encoding to b.
func (m *Manifest) Append(b []byte) []byte { return appendTo(b, m) }

// Decode sets m from its encoding. m's strings share b's memory, so b must not change afterwards.
func (m *Manifest) Decode(b []byte) error {
	*m = Manifest{}
	d := decoder{buf: b}
	m.decode(&d, 0, len(b))
	return d.err
}

func (m *Manifest) size() (n int) {
	if m.Revision != 0 {
		n += sizeUint(8, uint64(m.Revision))
	}
	if len(m.Name) > 0 {
		n += sizeSpan(18, len(m.Name))
	}
	if len(m.Hooks) > 0 {
		n += sizeSpan(26, sizePacked(m.Hooks))
	}
	for i := range m.Tools {
		n += sizeSpan(34, m.Tools[i].size())
	}
	if len(m.Effects) > 0 {
		n += sizeSpan(42, sizePacked(m.Effects))
	}
	return n
}

func (m *Manifest) encode(b []byte) []byte {
	if m.Revision != 0 {
		b = putUint(b, 8, uint64(m.Revision))
	}
	if len(m.Name) > 0 {
		b = putBytes(b, 18, m.Name)
	}
	if len(m.Hooks) > 0 {
		b = putPacked(b, 26, m.Hooks)
	}
	for i := range m.Tools {
		b = putMessage(b, 34, &m.Tools[i])
	}
	if len(m.Effects) > 0 {
		b = putPacked(b, 42, m.Effects)
	}
	return b
}

func (m *Manifest) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.Revision = uint32(v)
		case 18:
			m.Name = d.text(v, at)
		case 26:
			m.Hooks = packed(d, m.Hooks, int(v), at)
		case 24:
			m.Hooks = one(d, m.Hooks, v)
		case 34:
			n := len(m.Tools)
			if n == cap(m.Tools) {
				m.Tools = room(d, m.Tools, tag, at, end)
			}
			m.Tools = m.Tools[:n+1]
			m.Tools[n].decode(d, int(v), at)
		case 42:
			m.Effects = packed(d, m.Effects, int(v), at)
		case 40:
			m.Effects = one(d, m.Effects, v)
		}
	}
}

func (m *Tool) size() (n int) {
	if len(m.Name) > 0 {
		n += sizeSpan(10, len(m.Name))
	}
	if len(m.Description) > 0 {
		n += sizeSpan(18, len(m.Description))
	}
	if len(m.Schema) > 0 {
		n += sizeSpan(26, len(m.Schema))
	}
	return n
}

func (m *Tool) encode(b []byte) []byte {
	if len(m.Name) > 0 {
		b = putBytes(b, 10, m.Name)
	}
	if len(m.Description) > 0 {
		b = putBytes(b, 18, m.Description)
	}
	if len(m.Schema) > 0 {
		b = putBytes(b, 26, m.Schema)
	}
	return b
}

func (m *Tool) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Name = d.text(v, at)
		case 18:
			m.Description = d.text(v, at)
		case 26:
			m.Schema = d.text(v, at)
		}
	}
}

func (m *ToolCall) size() (n int) {
	if len(m.ID) > 0 {
		n += sizeSpan(10, len(m.ID))
	}
	if len(m.Name) > 0 {
		n += sizeSpan(18, len(m.Name))
	}
	if len(m.Arguments) > 0 {
		n += sizeSpan(26, len(m.Arguments))
	}
	if m.Kind != 0 {
		n += sizeUint(32, uint64(m.Kind))
	}
	if len(m.Command) > 0 {
		n += sizeSpan(42, len(m.Command))
	}
	return n
}

func (m *ToolCall) encode(b []byte) []byte {
	if len(m.ID) > 0 {
		b = putBytes(b, 10, m.ID)
	}
	if len(m.Name) > 0 {
		b = putBytes(b, 18, m.Name)
	}
	if len(m.Arguments) > 0 {
		b = putBytes(b, 26, m.Arguments)
	}
	if m.Kind != 0 {
		b = putUint(b, 32, uint64(m.Kind))
	}
	if len(m.Command) > 0 {
		b = putBytes(b, 42, m.Command)
	}
	return b
}

func (m *ToolCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.ID = d.text(v, at)
		case 18:
			m.Name = d.text(v, at)
		case 26:
			m.Arguments = d.text(v, at)
		case 32:
			m.Kind = ToolKind(v)
		case 42:
			m.Command = d.text(v, at)
		}
	}
}

func (m *ToolResult) size() (n int) {
	if len(m.CallID) > 0 {
		n += sizeSpan(10, len(m.CallID))
	}
	if len(m.Output) > 0 {
		n += sizeSpan(18, len(m.Output))
	}
	if m.IsError {
		n += sizeUint(24, 1)
	}
	return n
}

func (m *ToolResult) encode(b []byte) []byte {
	if len(m.CallID) > 0 {
		b = putBytes(b, 10, m.CallID)
	}
	if len(m.Output) > 0 {
		b = putBytes(b, 18, m.Output)
	}
	if m.IsError {
		b = putUint(b, 24, 1)
	}
	return b
}

func (m *ToolResult) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.CallID = d.text(v, at)
		case 18:
			m.Output = d.text(v, at)
		case 24:
			m.IsError = v != 0
		}
	}
}

func (m *Image) size() (n int) {
	if len(m.MediaType) > 0 {
		n += sizeSpan(10, len(m.MediaType))
	}
	if len(m.Data) > 0 {
		n += sizeSpan(18, len(m.Data))
	}
	return n
}

func (m *Image) encode(b []byte) []byte {
	if len(m.MediaType) > 0 {
		b = putBytes(b, 10, m.MediaType)
	}
	if len(m.Data) > 0 {
		b = putBytes(b, 18, m.Data)
	}
	return b
}

func (m *Image) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.MediaType = d.text(v, at)
		case 18:
			m.Data = d.bytes(v, at)
		}
	}
}

func (m *Message) size() (n int) {
	if m.Role != 0 {
		n += sizeUint(8, uint64(m.Role))
	}
	if len(m.Text) > 0 {
		n += sizeSpan(18, len(m.Text))
	}
	for i := range m.ToolCalls {
		n += sizeSpan(26, m.ToolCalls[i].size())
	}
	for i := range m.ToolResults {
		n += sizeSpan(34, m.ToolResults[i].size())
	}
	for i := range m.Images {
		n += sizeSpan(42, m.Images[i].size())
	}
	return n
}

func (m *Message) encode(b []byte) []byte {
	if m.Role != 0 {
		b = putUint(b, 8, uint64(m.Role))
	}
	if len(m.Text) > 0 {
		b = putBytes(b, 18, m.Text)
	}
	for i := range m.ToolCalls {
		b = putMessage(b, 26, &m.ToolCalls[i])
	}
	for i := range m.ToolResults {
		b = putMessage(b, 34, &m.ToolResults[i])
	}
	for i := range m.Images {
		b = putMessage(b, 42, &m.Images[i])
	}
	return b
}

func (m *Message) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.Role = Role(v)
		case 18:
			m.Text = d.text(v, at)
		case 26:
			n := len(m.ToolCalls)
			if n == cap(m.ToolCalls) {
				m.ToolCalls = room(d, m.ToolCalls, tag, at, end)
			}
			m.ToolCalls = m.ToolCalls[:n+1]
			m.ToolCalls[n].decode(d, int(v), at)
		case 34:
			n := len(m.ToolResults)
			if n == cap(m.ToolResults) {
				m.ToolResults = room(d, m.ToolResults, tag, at, end)
			}
			m.ToolResults = m.ToolResults[:n+1]
			m.ToolResults[n].decode(d, int(v), at)
		case 42:
			n := len(m.Images)
			if n == cap(m.Images) {
				m.Images = room(d, m.Images, tag, at, end)
			}
			m.Images = m.Images[:n+1]
			m.Images[n].decode(d, int(v), at)
		}
	}
}

func (m *ModelParams) size() (n int) {
	if len(m.Model) > 0 {
		n += sizeSpan(10, len(m.Model))
	}
	if m.Effort != 0 {
		n += sizeUint(16, uint64(m.Effort))
	}
	if m.Temperature != nil {
		n += sizeVarint(25) + 8
	}
	if m.MaxOutputTokens != 0 {
		n += sizeUint(32, uint64(m.MaxOutputTokens))
	}
	return n
}

func (m *ModelParams) encode(b []byte) []byte {
	if len(m.Model) > 0 {
		b = putBytes(b, 10, m.Model)
	}
	if m.Effort != 0 {
		b = putUint(b, 16, uint64(m.Effort))
	}
	if m.Temperature != nil {
		b = putDouble(b, 25, *m.Temperature)
	}
	if m.MaxOutputTokens != 0 {
		b = putUint(b, 32, uint64(m.MaxOutputTokens))
	}
	return b
}

func (m *ModelParams) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Model = d.text(v, at)
		case 16:
			m.Effort = Effort(v)
		case 25:
			m.Temperature = new(double(v))
		case 32:
			m.MaxOutputTokens = uint32(v)
		}
	}
}

func (m *Error) size() (n int) {
	if m.Kind != 0 {
		n += sizeUint(8, uint64(m.Kind))
	}
	if len(m.Message) > 0 {
		n += sizeSpan(18, len(m.Message))
	}
	return n
}

func (m *Error) encode(b []byte) []byte {
	if m.Kind != 0 {
		b = putUint(b, 8, uint64(m.Kind))
	}
	if len(m.Message) > 0 {
		b = putBytes(b, 18, m.Message)
	}
	return b
}

func (m *Error) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.Kind = ErrorKind(v)
		case 18:
			m.Message = d.text(v, at)
		}
	}
}

func (m *Budget) size() (n int) {
	if m.ModelCalls != 0 {
		n += sizeUint(8, uint64(m.ModelCalls))
	}
	if m.Tokens != 0 {
		n += sizeUint(16, m.Tokens)
	}
	if m.TimeMS != 0 {
		n += sizeUint(24, m.TimeMS)
	}
	return n
}

func (m *Budget) encode(b []byte) []byte {
	if m.ModelCalls != 0 {
		b = putUint(b, 8, uint64(m.ModelCalls))
	}
	if m.Tokens != 0 {
		b = putUint(b, 16, m.Tokens)
	}
	if m.TimeMS != 0 {
		b = putUint(b, 24, m.TimeMS)
	}
	return b
}

func (m *Budget) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.ModelCalls = uint32(v)
		case 16:
			m.Tokens = v
		case 24:
			m.TimeMS = v
		}
	}
}

// Append appends m's encoding to b.
func (m *Event) Append(b []byte) []byte { return appendTo(b, m) }

// Decode sets m from its encoding. m's strings share b's memory, so b must not change afterwards.
func (m *Event) Decode(b []byte) error {
	*m = Event{}
	d := decoder{buf: b}
	m.decode(&d, 0, len(b))
	return d.err
}

func (m *Event) size() (n int) {
	if m.Hook != 0 {
		n += sizeUint(8, uint64(m.Hook))
	}
	if m.Turn != 0 {
		n += sizeUint(16, uint64(m.Turn))
	}
	if m.ElapsedMS != 0 {
		n += sizeUint(24, m.ElapsedMS)
	}
	if m.Left != nil {
		n += sizeSpan(34, m.Left.size())
	}
	if m.Seed != 0 {
		n += sizeUint(40, m.Seed)
	}
	if len(m.Conversation) > 0 {
		n += sizeSpan(50, len(m.Conversation))
	}
	if m.SubAgent {
		n += sizeUint(56, 1)
	}
	if m.Start != nil {
		n += sizeSpan(130, m.Start.size())
	}
	if m.BeforeModel != nil {
		n += sizeSpan(138, m.BeforeModel.size())
	}
	if m.AfterModel != nil {
		n += sizeSpan(146, m.AfterModel.size())
	}
	if m.BeforeTool != nil {
		n += sizeSpan(154, m.BeforeTool.size())
	}
	if m.AfterTool != nil {
		n += sizeSpan(162, m.AfterTool.size())
	}
	if m.Stop != nil {
		n += sizeSpan(170, m.Stop.size())
	}
	if m.Learn != nil {
		n += sizeSpan(178, m.Learn.size())
	}
	return n
}

func (m *Event) encode(b []byte) []byte {
	if m.Hook != 0 {
		b = putUint(b, 8, uint64(m.Hook))
	}
	if m.Turn != 0 {
		b = putUint(b, 16, uint64(m.Turn))
	}
	if m.ElapsedMS != 0 {
		b = putUint(b, 24, m.ElapsedMS)
	}
	if m.Left != nil {
		b = putMessage(b, 34, m.Left)
	}
	if m.Seed != 0 {
		b = putUint(b, 40, m.Seed)
	}
	if len(m.Conversation) > 0 {
		b = putBytes(b, 50, m.Conversation)
	}
	if m.SubAgent {
		b = putUint(b, 56, 1)
	}
	if m.Start != nil {
		b = putMessage(b, 130, m.Start)
	}
	if m.BeforeModel != nil {
		b = putMessage(b, 138, m.BeforeModel)
	}
	if m.AfterModel != nil {
		b = putMessage(b, 146, m.AfterModel)
	}
	if m.BeforeTool != nil {
		b = putMessage(b, 154, m.BeforeTool)
	}
	if m.AfterTool != nil {
		b = putMessage(b, 162, m.AfterTool)
	}
	if m.Stop != nil {
		b = putMessage(b, 170, m.Stop)
	}
	if m.Learn != nil {
		b = putMessage(b, 178, m.Learn)
	}
	return b
}

func (m *Event) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.Hook = Hook(v)
		case 16:
			m.Turn = uint32(v)
		case 24:
			m.ElapsedMS = v
		case 34:
			if m.Left == nil {
				m.Left = new(Budget)
			}
			m.Left.decode(d, int(v), at)
		case 40:
			m.Seed = v
		case 50:
			m.Conversation = d.text(v, at)
		case 56:
			m.SubAgent = v != 0
		case 130:
			if m.Start == nil {
				m.Start = new(Start)
			}
			m.Start.decode(d, int(v), at)
		case 138:
			if m.BeforeModel == nil {
				m.BeforeModel = new(BeforeModel)
			}
			m.BeforeModel.decode(d, int(v), at)
		case 146:
			if m.AfterModel == nil {
				m.AfterModel = new(AfterModel)
			}
			m.AfterModel.decode(d, int(v), at)
		case 154:
			if m.BeforeTool == nil {
				m.BeforeTool = new(ToolCall)
			}
			m.BeforeTool.decode(d, int(v), at)
		case 162:
			if m.AfterTool == nil {
				m.AfterTool = new(AfterTool)
			}
			m.AfterTool.decode(d, int(v), at)
		case 170:
			if m.Stop == nil {
				m.Stop = new(Stop)
			}
			m.Stop.decode(d, int(v), at)
		case 178:
			if m.Learn == nil {
				m.Learn = new(Learn)
			}
			m.Learn.decode(d, int(v), at)
		}
	}
}

func (m *Start) size() (n int) {
	if len(m.Instruction) > 0 {
		n += sizeSpan(10, len(m.Instruction))
	}
	if len(m.Agent) > 0 {
		n += sizeSpan(18, len(m.Agent))
	}
	if len(m.Hooks) > 0 {
		n += sizeSpan(26, sizePacked(m.Hooks))
	}
	if len(m.Effects) > 0 {
		n += sizeSpan(34, sizePacked(m.Effects))
	}
	for i := range m.Tools {
		n += sizeSpan(42, len(m.Tools[i]))
	}
	if m.CanDefineTools {
		n += sizeUint(48, 1)
	}
	for i := range m.Models {
		n += sizeSpan(58, len(m.Models[i]))
	}
	if len(m.Workdir) > 0 {
		n += sizeSpan(66, len(m.Workdir))
	}
	if len(m.Memory) > 0 {
		n += sizeSpan(74, len(m.Memory))
	}
	if m.Attempt != 0 {
		n += sizeUint(80, uint64(m.Attempt))
	}
	if len(m.AttemptInput) > 0 {
		n += sizeSpan(90, len(m.AttemptInput))
	}
	if m.ContextWindow != 0 {
		n += sizeUint(96, m.ContextWindow)
	}
	return n
}

func (m *Start) encode(b []byte) []byte {
	if len(m.Instruction) > 0 {
		b = putBytes(b, 10, m.Instruction)
	}
	if len(m.Agent) > 0 {
		b = putBytes(b, 18, m.Agent)
	}
	if len(m.Hooks) > 0 {
		b = putPacked(b, 26, m.Hooks)
	}
	if len(m.Effects) > 0 {
		b = putPacked(b, 34, m.Effects)
	}
	for i := range m.Tools {
		b = putBytes(b, 42, m.Tools[i])
	}
	if m.CanDefineTools {
		b = putUint(b, 48, 1)
	}
	for i := range m.Models {
		b = putBytes(b, 58, m.Models[i])
	}
	if len(m.Workdir) > 0 {
		b = putBytes(b, 66, m.Workdir)
	}
	if len(m.Memory) > 0 {
		b = putBytes(b, 74, m.Memory)
	}
	if m.Attempt != 0 {
		b = putUint(b, 80, uint64(m.Attempt))
	}
	if len(m.AttemptInput) > 0 {
		b = putBytes(b, 90, m.AttemptInput)
	}
	if m.ContextWindow != 0 {
		b = putUint(b, 96, m.ContextWindow)
	}
	return b
}

func (m *Start) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Instruction = d.text(v, at)
		case 18:
			m.Agent = d.text(v, at)
		case 26:
			m.Hooks = packed(d, m.Hooks, int(v), at)
		case 24:
			m.Hooks = one(d, m.Hooks, v)
		case 34:
			m.Effects = packed(d, m.Effects, int(v), at)
		case 32:
			m.Effects = one(d, m.Effects, v)
		case 42:
			item := d.text(v, at)
			n := len(m.Tools)
			if n == cap(m.Tools) {
				m.Tools = room(d, m.Tools, tag, at, end)
			}
			m.Tools = m.Tools[:n+1]
			m.Tools[n] = item
		case 48:
			m.CanDefineTools = v != 0
		case 58:
			item := d.text(v, at)
			n := len(m.Models)
			if n == cap(m.Models) {
				m.Models = room(d, m.Models, tag, at, end)
			}
			m.Models = m.Models[:n+1]
			m.Models[n] = item
		case 66:
			m.Workdir = d.text(v, at)
		case 74:
			m.Memory = d.text(v, at)
		case 80:
			m.Attempt = uint32(v)
		case 90:
			m.AttemptInput = d.text(v, at)
		case 96:
			m.ContextWindow = v
		}
	}
}

func (m *BeforeModel) size() (n int) {
	for i := range m.Messages {
		n += sizeSpan(10, m.Messages[i].size())
	}
	if m.TokensUsed != 0 {
		n += sizeUint(16, m.TokensUsed)
	}
	if m.ContextTokens != 0 {
		n += sizeUint(24, m.ContextTokens)
	}
	if m.Dropped != 0 {
		n += sizeUint(32, uint64(m.Dropped))
	}
	if m.ContextWindow != 0 {
		n += sizeUint(40, m.ContextWindow)
	}
	return n
}

func (m *BeforeModel) encode(b []byte) []byte {
	for i := range m.Messages {
		b = putMessage(b, 10, &m.Messages[i])
	}
	if m.TokensUsed != 0 {
		b = putUint(b, 16, m.TokensUsed)
	}
	if m.ContextTokens != 0 {
		b = putUint(b, 24, m.ContextTokens)
	}
	if m.Dropped != 0 {
		b = putUint(b, 32, uint64(m.Dropped))
	}
	if m.ContextWindow != 0 {
		b = putUint(b, 40, m.ContextWindow)
	}
	return b
}

func (m *BeforeModel) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			n := len(m.Messages)
			if n == cap(m.Messages) {
				m.Messages = room(d, m.Messages, tag, at, end)
			}
			m.Messages = m.Messages[:n+1]
			m.Messages[n].decode(d, int(v), at)
		case 16:
			m.TokensUsed = v
		case 24:
			m.ContextTokens = v
		case 32:
			m.Dropped = uint32(v)
		case 40:
			m.ContextWindow = v
		}
	}
}

func (m *AfterModel) size() (n int) {
	if m.Reply != nil {
		n += sizeSpan(10, m.Reply.size())
	}
	if m.Finish != 0 {
		n += sizeUint(16, uint64(m.Finish))
	}
	if m.Error != nil {
		n += sizeSpan(26, m.Error.size())
	}
	if m.InputTokens != 0 {
		n += sizeUint(32, m.InputTokens)
	}
	if m.OutputTokens != 0 {
		n += sizeUint(40, m.OutputTokens)
	}
	return n
}

func (m *AfterModel) encode(b []byte) []byte {
	if m.Reply != nil {
		b = putMessage(b, 10, m.Reply)
	}
	if m.Finish != 0 {
		b = putUint(b, 16, uint64(m.Finish))
	}
	if m.Error != nil {
		b = putMessage(b, 26, m.Error)
	}
	if m.InputTokens != 0 {
		b = putUint(b, 32, m.InputTokens)
	}
	if m.OutputTokens != 0 {
		b = putUint(b, 40, m.OutputTokens)
	}
	return b
}

func (m *AfterModel) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			if m.Reply == nil {
				m.Reply = new(Message)
			}
			m.Reply.decode(d, int(v), at)
		case 16:
			m.Finish = Finish(v)
		case 26:
			if m.Error == nil {
				m.Error = new(Error)
			}
			m.Error.decode(d, int(v), at)
		case 32:
			m.InputTokens = v
		case 40:
			m.OutputTokens = v
		}
	}
}

func (m *AfterTool) size() (n int) {
	if m.Call != nil {
		n += sizeSpan(10, m.Call.size())
	}
	if len(m.Output) > 0 {
		n += sizeSpan(18, len(m.Output))
	}
	if m.ExitCode != 0 {
		n += sizeUint(24, uint64(m.ExitCode))
	}
	if m.DurationMS != 0 {
		n += sizeUint(32, m.DurationMS)
	}
	return n
}

func (m *AfterTool) encode(b []byte) []byte {
	if m.Call != nil {
		b = putMessage(b, 10, m.Call)
	}
	if len(m.Output) > 0 {
		b = putBytes(b, 18, m.Output)
	}
	if m.ExitCode != 0 {
		b = putUint(b, 24, uint64(m.ExitCode))
	}
	if m.DurationMS != 0 {
		b = putUint(b, 32, m.DurationMS)
	}
	return b
}

func (m *AfterTool) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			if m.Call == nil {
				m.Call = new(ToolCall)
			}
			m.Call.decode(d, int(v), at)
		case 18:
			m.Output = d.text(v, at)
		case 24:
			m.ExitCode = int32(v)
		case 32:
			m.DurationMS = v
		}
	}
}

func (m *Stop) size() (n int) {
	if len(m.FinalText) > 0 {
		n += sizeSpan(10, len(m.FinalText))
	}
	if m.Refused != 0 {
		n += sizeUint(16, uint64(m.Refused))
	}
	return n
}

func (m *Stop) encode(b []byte) []byte {
	if len(m.FinalText) > 0 {
		b = putBytes(b, 10, m.FinalText)
	}
	if m.Refused != 0 {
		b = putUint(b, 16, uint64(m.Refused))
	}
	return b
}

func (m *Stop) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.FinalText = d.text(v, at)
		case 16:
			m.Refused = uint32(v)
		}
	}
}

func (m *Learn) size() (n int) {
	for i := range m.Examples {
		n += sizeSpan(10, m.Examples[i].size())
	}
	if len(m.Memory) > 0 {
		n += sizeSpan(18, len(m.Memory))
	}
	if m.MaxMemoryBytes != 0 {
		n += sizeUint(24, uint64(m.MaxMemoryBytes))
	}
	return n
}

func (m *Learn) encode(b []byte) []byte {
	for i := range m.Examples {
		b = putMessage(b, 10, &m.Examples[i])
	}
	if len(m.Memory) > 0 {
		b = putBytes(b, 18, m.Memory)
	}
	if m.MaxMemoryBytes != 0 {
		b = putUint(b, 24, uint64(m.MaxMemoryBytes))
	}
	return b
}

func (m *Learn) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			n := len(m.Examples)
			if n == cap(m.Examples) {
				m.Examples = room(d, m.Examples, tag, at, end)
			}
			m.Examples = m.Examples[:n+1]
			m.Examples[n].decode(d, int(v), at)
		case 18:
			m.Memory = d.text(v, at)
		case 24:
			m.MaxMemoryBytes = uint32(v)
		}
	}
}

func (m *Example) size() (n int) {
	if len(m.Instruction) > 0 {
		n += sizeSpan(10, len(m.Instruction))
	}
	for i := range m.Labels {
		n += sizeSpan(18, len(m.Labels[i]))
	}
	if m.Episode != nil {
		n += sizeSpan(26, m.Episode.size())
	}
	return n
}

func (m *Example) encode(b []byte) []byte {
	if len(m.Instruction) > 0 {
		b = putBytes(b, 10, m.Instruction)
	}
	for i := range m.Labels {
		b = putBytes(b, 18, m.Labels[i])
	}
	if m.Episode != nil {
		b = putMessage(b, 26, m.Episode)
	}
	return b
}

func (m *Example) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Instruction = d.text(v, at)
		case 18:
			item := d.text(v, at)
			n := len(m.Labels)
			if n == cap(m.Labels) {
				m.Labels = room(d, m.Labels, tag, at, end)
			}
			m.Labels = m.Labels[:n+1]
			m.Labels[n] = item
		case 26:
			if m.Episode == nil {
				m.Episode = new(Episode)
			}
			m.Episode.decode(d, int(v), at)
		}
	}
}

func (m *Episode) size() (n int) {
	for i := range m.Messages {
		n += sizeSpan(10, m.Messages[i].size())
	}
	if len(m.FinalText) > 0 {
		n += sizeSpan(18, len(m.FinalText))
	}
	if m.Reward != 0 {
		n += sizeVarint(25) + 8
	}
	for i := range m.Notes {
		n += sizeSpan(34, len(m.Notes[i]))
	}
	if len(m.EndedBy) > 0 {
		n += sizeSpan(42, len(m.EndedBy))
	}
	return n
}

func (m *Episode) encode(b []byte) []byte {
	for i := range m.Messages {
		b = putMessage(b, 10, &m.Messages[i])
	}
	if len(m.FinalText) > 0 {
		b = putBytes(b, 18, m.FinalText)
	}
	if m.Reward != 0 {
		b = putDouble(b, 25, m.Reward)
	}
	for i := range m.Notes {
		b = putBytes(b, 34, m.Notes[i])
	}
	if len(m.EndedBy) > 0 {
		b = putBytes(b, 42, m.EndedBy)
	}
	return b
}

func (m *Episode) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			n := len(m.Messages)
			if n == cap(m.Messages) {
				m.Messages = room(d, m.Messages, tag, at, end)
			}
			m.Messages = m.Messages[:n+1]
			m.Messages[n].decode(d, int(v), at)
		case 18:
			m.FinalText = d.text(v, at)
		case 25:
			m.Reward = double(v)
		case 34:
			item := d.text(v, at)
			n := len(m.Notes)
			if n == cap(m.Notes) {
				m.Notes = room(d, m.Notes, tag, at, end)
			}
			m.Notes = m.Notes[:n+1]
			m.Notes[n] = item
		case 42:
			m.EndedBy = d.text(v, at)
		}
	}
}

// Append appends m's encoding to b.
func (m *Decision) Append(b []byte) []byte { return appendTo(b, m) }

// Decode sets m from its encoding. m's strings share b's memory, so b must not change afterwards.
func (m *Decision) Decode(b []byte) error {
	*m = Decision{}
	d := decoder{buf: b}
	m.decode(&d, 0, len(b))
	return d.err
}

func (m *Decision) size() (n int) {
	for i := range m.Notes {
		n += sizeSpan(10, len(m.Notes[i]))
	}
	if m.End != nil {
		n += sizeSpan(18, len(*m.End))
	}
	if m.Adopt != 0 {
		n += sizeUint(24, uint64(m.Adopt))
	}
	if m.Start != nil {
		n += sizeSpan(130, m.Start.size())
	}
	if m.BeforeModel != nil {
		n += sizeSpan(138, m.BeforeModel.size())
	}
	if m.AfterModel != nil {
		n += sizeSpan(146, m.AfterModel.size())
	}
	if m.BeforeTool != nil {
		n += sizeSpan(154, m.BeforeTool.size())
	}
	if m.AfterTool != nil {
		n += sizeSpan(162, m.AfterTool.size())
	}
	if m.Stop != nil {
		n += sizeSpan(170, m.Stop.size())
	}
	if m.Learn != nil {
		n += sizeSpan(178, m.Learn.size())
	}
	return n
}

func (m *Decision) encode(b []byte) []byte {
	for i := range m.Notes {
		b = putBytes(b, 10, m.Notes[i])
	}
	if m.End != nil {
		b = putBytes(b, 18, *m.End)
	}
	if m.Adopt != 0 {
		b = putUint(b, 24, uint64(m.Adopt))
	}
	if m.Start != nil {
		b = putMessage(b, 130, m.Start)
	}
	if m.BeforeModel != nil {
		b = putMessage(b, 138, m.BeforeModel)
	}
	if m.AfterModel != nil {
		b = putMessage(b, 146, m.AfterModel)
	}
	if m.BeforeTool != nil {
		b = putMessage(b, 154, m.BeforeTool)
	}
	if m.AfterTool != nil {
		b = putMessage(b, 162, m.AfterTool)
	}
	if m.Stop != nil {
		b = putMessage(b, 170, m.Stop)
	}
	if m.Learn != nil {
		b = putMessage(b, 178, m.Learn)
	}
	return b
}

func (m *Decision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			item := d.text(v, at)
			n := len(m.Notes)
			if n == cap(m.Notes) {
				m.Notes = room(d, m.Notes, tag, at, end)
			}
			m.Notes = m.Notes[:n+1]
			m.Notes[n] = item
		case 18:
			m.End = new(d.text(v, at))
		case 24:
			m.Adopt = uint32(v)
		case 130:
			if m.Start == nil {
				m.Start = new(StartDecision)
			}
			m.Start.decode(d, int(v), at)
		case 138:
			if m.BeforeModel == nil {
				m.BeforeModel = new(BeforeModelDecision)
			}
			m.BeforeModel.decode(d, int(v), at)
		case 146:
			if m.AfterModel == nil {
				m.AfterModel = new(AfterModelDecision)
			}
			m.AfterModel.decode(d, int(v), at)
		case 154:
			if m.BeforeTool == nil {
				m.BeforeTool = new(BeforeToolDecision)
			}
			m.BeforeTool.decode(d, int(v), at)
		case 162:
			if m.AfterTool == nil {
				m.AfterTool = new(AfterToolDecision)
			}
			m.AfterTool.decode(d, int(v), at)
		case 170:
			if m.Stop == nil {
				m.Stop = new(StopDecision)
			}
			m.Stop.decode(d, int(v), at)
		case 178:
			if m.Learn == nil {
				m.Learn = new(LearnDecision)
			}
			m.Learn.decode(d, int(v), at)
		}
	}
}

func (m *StartDecision) size() (n int) {
	if m.System != nil {
		n += sizeSpan(10, len(*m.System))
	}
	if len(m.AppendSystem) > 0 {
		n += sizeSpan(18, len(m.AppendSystem))
	}
	if m.Task != nil {
		n += sizeSpan(26, len(*m.Task))
	}
	if len(m.AppendTask) > 0 {
		n += sizeSpan(34, len(m.AppendTask))
	}
	for i := range m.Tools {
		n += sizeSpan(42, m.Tools[i].size())
	}
	for i := range m.HideTools {
		n += sizeSpan(50, len(m.HideTools[i]))
	}
	if m.Params != nil {
		n += sizeSpan(58, m.Params.size())
	}
	return n
}

func (m *StartDecision) encode(b []byte) []byte {
	if m.System != nil {
		b = putBytes(b, 10, *m.System)
	}
	if len(m.AppendSystem) > 0 {
		b = putBytes(b, 18, m.AppendSystem)
	}
	if m.Task != nil {
		b = putBytes(b, 26, *m.Task)
	}
	if len(m.AppendTask) > 0 {
		b = putBytes(b, 34, m.AppendTask)
	}
	for i := range m.Tools {
		b = putMessage(b, 42, &m.Tools[i])
	}
	for i := range m.HideTools {
		b = putBytes(b, 50, m.HideTools[i])
	}
	if m.Params != nil {
		b = putMessage(b, 58, m.Params)
	}
	return b
}

func (m *StartDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.System = new(d.text(v, at))
		case 18:
			m.AppendSystem = d.text(v, at)
		case 26:
			m.Task = new(d.text(v, at))
		case 34:
			m.AppendTask = d.text(v, at)
		case 42:
			n := len(m.Tools)
			if n == cap(m.Tools) {
				m.Tools = room(d, m.Tools, tag, at, end)
			}
			m.Tools = m.Tools[:n+1]
			m.Tools[n].decode(d, int(v), at)
		case 50:
			item := d.text(v, at)
			n := len(m.HideTools)
			if n == cap(m.HideTools) {
				m.HideTools = room(d, m.HideTools, tag, at, end)
			}
			m.HideTools = m.HideTools[:n+1]
			m.HideTools[n] = item
		case 58:
			if m.Params == nil {
				m.Params = new(ModelParams)
			}
			m.Params.decode(d, int(v), at)
		}
	}
}

func (m *HistoryEdit) size() (n int) {
	if m.From != 0 {
		n += sizeUint(8, uint64(m.From))
	}
	if m.To != 0 {
		n += sizeUint(16, uint64(m.To))
	}
	for i := range m.Messages {
		n += sizeSpan(26, m.Messages[i].size())
	}
	return n
}

func (m *HistoryEdit) encode(b []byte) []byte {
	if m.From != 0 {
		b = putUint(b, 8, uint64(m.From))
	}
	if m.To != 0 {
		b = putUint(b, 16, uint64(m.To))
	}
	for i := range m.Messages {
		b = putMessage(b, 26, &m.Messages[i])
	}
	return b
}

func (m *HistoryEdit) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.From = uint32(v)
		case 16:
			m.To = uint32(v)
		case 26:
			n := len(m.Messages)
			if n == cap(m.Messages) {
				m.Messages = room(d, m.Messages, tag, at, end)
			}
			m.Messages = m.Messages[:n+1]
			m.Messages[n].decode(d, int(v), at)
		}
	}
}

func (m *BeforeModelDecision) size() (n int) {
	for i := range m.Edits {
		n += sizeSpan(10, m.Edits[i].size())
	}
	for i := range m.Append {
		n += sizeSpan(18, m.Append[i].size())
	}
	if m.Params != nil {
		n += sizeSpan(26, m.Params.size())
	}
	for i := range m.AppendOnce {
		n += sizeSpan(34, m.AppendOnce[i].size())
	}
	if m.System != nil {
		n += sizeSpan(42, len(*m.System))
	}
	if len(m.AppendSystem) > 0 {
		n += sizeSpan(50, len(m.AppendSystem))
	}
	if m.Tools != nil {
		n += sizeSpan(58, m.Tools.size())
	}
	return n
}

func (m *BeforeModelDecision) encode(b []byte) []byte {
	for i := range m.Edits {
		b = putMessage(b, 10, &m.Edits[i])
	}
	for i := range m.Append {
		b = putMessage(b, 18, &m.Append[i])
	}
	if m.Params != nil {
		b = putMessage(b, 26, m.Params)
	}
	for i := range m.AppendOnce {
		b = putMessage(b, 34, &m.AppendOnce[i])
	}
	if m.System != nil {
		b = putBytes(b, 42, *m.System)
	}
	if len(m.AppendSystem) > 0 {
		b = putBytes(b, 50, m.AppendSystem)
	}
	if m.Tools != nil {
		b = putMessage(b, 58, m.Tools)
	}
	return b
}

func (m *BeforeModelDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			n := len(m.Edits)
			if n == cap(m.Edits) {
				m.Edits = room(d, m.Edits, tag, at, end)
			}
			m.Edits = m.Edits[:n+1]
			m.Edits[n].decode(d, int(v), at)
		case 18:
			n := len(m.Append)
			if n == cap(m.Append) {
				m.Append = room(d, m.Append, tag, at, end)
			}
			m.Append = m.Append[:n+1]
			m.Append[n].decode(d, int(v), at)
		case 26:
			if m.Params == nil {
				m.Params = new(ModelParams)
			}
			m.Params.decode(d, int(v), at)
		case 34:
			n := len(m.AppendOnce)
			if n == cap(m.AppendOnce) {
				m.AppendOnce = room(d, m.AppendOnce, tag, at, end)
			}
			m.AppendOnce = m.AppendOnce[:n+1]
			m.AppendOnce[n].decode(d, int(v), at)
		case 42:
			m.System = new(d.text(v, at))
		case 50:
			m.AppendSystem = d.text(v, at)
		case 58:
			if m.Tools == nil {
				m.Tools = new(ToolList)
			}
			m.Tools.decode(d, int(v), at)
		}
	}
}

func (m *ToolList) size() (n int) {
	for i := range m.Keep {
		n += sizeSpan(10, len(m.Keep[i]))
	}
	for i := range m.Add {
		n += sizeSpan(18, m.Add[i].size())
	}
	return n
}

func (m *ToolList) encode(b []byte) []byte {
	for i := range m.Keep {
		b = putBytes(b, 10, m.Keep[i])
	}
	for i := range m.Add {
		b = putMessage(b, 18, &m.Add[i])
	}
	return b
}

func (m *ToolList) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			item := d.text(v, at)
			n := len(m.Keep)
			if n == cap(m.Keep) {
				m.Keep = room(d, m.Keep, tag, at, end)
			}
			m.Keep = m.Keep[:n+1]
			m.Keep[n] = item
		case 18:
			n := len(m.Add)
			if n == cap(m.Add) {
				m.Add = room(d, m.Add, tag, at, end)
			}
			m.Add = m.Add[:n+1]
			m.Add[n].decode(d, int(v), at)
		}
	}
}

func (m *AfterModelDecision) size() (n int) {
	if m.Retry != nil {
		n += sizeSpan(10, len(*m.Retry))
	}
	if m.Text != nil {
		n += sizeSpan(18, len(*m.Text))
	}
	if m.ToolCalls != nil {
		n += sizeSpan(26, m.ToolCalls.size())
	}
	return n
}

func (m *AfterModelDecision) encode(b []byte) []byte {
	if m.Retry != nil {
		b = putBytes(b, 10, *m.Retry)
	}
	if m.Text != nil {
		b = putBytes(b, 18, *m.Text)
	}
	if m.ToolCalls != nil {
		b = putMessage(b, 26, m.ToolCalls)
	}
	return b
}

func (m *AfterModelDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Retry = new(d.text(v, at))
		case 18:
			m.Text = new(d.text(v, at))
		case 26:
			if m.ToolCalls == nil {
				m.ToolCalls = new(ToolCallList)
			}
			m.ToolCalls.decode(d, int(v), at)
		}
	}
}

func (m *ToolCallList) size() (n int) {
	for i := range m.Calls {
		n += sizeSpan(10, m.Calls[i].size())
	}
	return n
}

func (m *ToolCallList) encode(b []byte) []byte {
	for i := range m.Calls {
		b = putMessage(b, 10, &m.Calls[i])
	}
	return b
}

func (m *ToolCallList) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			n := len(m.Calls)
			if n == cap(m.Calls) {
				m.Calls = room(d, m.Calls, tag, at, end)
			}
			m.Calls = m.Calls[:n+1]
			m.Calls[n].decode(d, int(v), at)
		}
	}
}

func (m *BeforeToolDecision) size() (n int) {
	if m.Command != nil {
		n += sizeSpan(10, len(*m.Command))
	}
	if m.Arguments != nil {
		n += sizeSpan(18, len(*m.Arguments))
	}
	if m.Deny != nil {
		n += sizeSpan(26, len(*m.Deny))
	}
	if m.Answer != nil {
		n += sizeSpan(34, len(*m.Answer))
	}
	return n
}

func (m *BeforeToolDecision) encode(b []byte) []byte {
	if m.Command != nil {
		b = putBytes(b, 10, *m.Command)
	}
	if m.Arguments != nil {
		b = putBytes(b, 18, *m.Arguments)
	}
	if m.Deny != nil {
		b = putBytes(b, 26, *m.Deny)
	}
	if m.Answer != nil {
		b = putBytes(b, 34, *m.Answer)
	}
	return b
}

func (m *BeforeToolDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Command = new(d.text(v, at))
		case 18:
			m.Arguments = new(d.text(v, at))
		case 26:
			m.Deny = new(d.text(v, at))
		case 34:
			m.Answer = new(d.text(v, at))
		}
	}
}

func (m *AfterToolDecision) size() (n int) {
	if m.Output != nil {
		n += sizeSpan(10, len(*m.Output))
	}
	if len(m.Append) > 0 {
		n += sizeSpan(18, len(m.Append))
	}
	return n
}

func (m *AfterToolDecision) encode(b []byte) []byte {
	if m.Output != nil {
		b = putBytes(b, 10, *m.Output)
	}
	if len(m.Append) > 0 {
		b = putBytes(b, 18, m.Append)
	}
	return b
}

func (m *AfterToolDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Output = new(d.text(v, at))
		case 18:
			m.Append = d.text(v, at)
		}
	}
}

func (m *StopDecision) size() (n int) {
	if m.ContinueWith != nil {
		n += sizeSpan(10, len(*m.ContinueWith))
	}
	return n
}

func (m *StopDecision) encode(b []byte) []byte {
	if m.ContinueWith != nil {
		b = putBytes(b, 10, *m.ContinueWith)
	}
	return b
}

func (m *StopDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.ContinueWith = new(d.text(v, at))
		}
	}
}

func (m *LearnDecision) size() (n int) {
	if m.Memory != nil {
		n += sizeSpan(10, len(*m.Memory))
	}
	return n
}

func (m *LearnDecision) encode(b []byte) []byte {
	if m.Memory != nil {
		b = putBytes(b, 10, *m.Memory)
	}
	return b
}

func (m *LearnDecision) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Memory = new(d.text(v, at))
		}
	}
}

// Append appends m's encoding to b.
func (m *EffectCall) Append(b []byte) []byte { return appendTo(b, m) }

// Decode sets m from its encoding. m's strings share b's memory, so b must not change afterwards.
func (m *EffectCall) Decode(b []byte) error {
	*m = EffectCall{}
	d := decoder{buf: b}
	m.decode(&d, 0, len(b))
	return d.err
}

func (m *EffectCall) size() (n int) {
	if m.Exec != nil {
		n += sizeSpan(10, m.Exec.size())
	}
	if m.Model != nil {
		n += sizeSpan(18, m.Model.size())
	}
	if m.Attempt != nil {
		n += sizeSpan(26, m.Attempt.size())
	}
	if m.ReadFile != nil {
		n += sizeSpan(34, m.ReadFile.size())
	}
	if m.WriteFile != nil {
		n += sizeSpan(42, m.WriteFile.size())
	}
	if m.Agent != nil {
		n += sizeSpan(50, m.Agent.size())
	}
	return n
}

func (m *EffectCall) encode(b []byte) []byte {
	if m.Exec != nil {
		b = putMessage(b, 10, m.Exec)
	}
	if m.Model != nil {
		b = putMessage(b, 18, m.Model)
	}
	if m.Attempt != nil {
		b = putMessage(b, 26, m.Attempt)
	}
	if m.ReadFile != nil {
		b = putMessage(b, 34, m.ReadFile)
	}
	if m.WriteFile != nil {
		b = putMessage(b, 42, m.WriteFile)
	}
	if m.Agent != nil {
		b = putMessage(b, 50, m.Agent)
	}
	return b
}

func (m *EffectCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			if m.Exec == nil {
				m.Exec = new(ExecCall)
			}
			m.Exec.decode(d, int(v), at)
		case 18:
			if m.Model == nil {
				m.Model = new(ModelCall)
			}
			m.Model.decode(d, int(v), at)
		case 26:
			if m.Attempt == nil {
				m.Attempt = new(AttemptCall)
			}
			m.Attempt.decode(d, int(v), at)
		case 34:
			if m.ReadFile == nil {
				m.ReadFile = new(ReadFileCall)
			}
			m.ReadFile.decode(d, int(v), at)
		case 42:
			if m.WriteFile == nil {
				m.WriteFile = new(WriteFileCall)
			}
			m.WriteFile.decode(d, int(v), at)
		case 50:
			if m.Agent == nil {
				m.Agent = new(AgentCall)
			}
			m.Agent.decode(d, int(v), at)
		}
	}
}

// Append appends m's encoding to b.
func (m *EffectReply) Append(b []byte) []byte { return appendTo(b, m) }

// Decode sets m from its encoding. m's strings share b's memory, so b must not change afterwards.
func (m *EffectReply) Decode(b []byte) error {
	*m = EffectReply{}
	d := decoder{buf: b}
	m.decode(&d, 0, len(b))
	return d.err
}

func (m *EffectReply) size() (n int) {
	if m.Exec != nil {
		n += sizeSpan(10, m.Exec.size())
	}
	if m.Model != nil {
		n += sizeSpan(18, m.Model.size())
	}
	if m.Attempt != nil {
		n += sizeSpan(26, m.Attempt.size())
	}
	if m.ReadFile != nil {
		n += sizeSpan(34, m.ReadFile.size())
	}
	if m.Agent != nil {
		n += sizeSpan(50, m.Agent.size())
	}
	if m.Error != nil {
		n += sizeSpan(122, m.Error.size())
	}
	return n
}

func (m *EffectReply) encode(b []byte) []byte {
	if m.Exec != nil {
		b = putMessage(b, 10, m.Exec)
	}
	if m.Model != nil {
		b = putMessage(b, 18, m.Model)
	}
	if m.Attempt != nil {
		b = putMessage(b, 26, m.Attempt)
	}
	if m.ReadFile != nil {
		b = putMessage(b, 34, m.ReadFile)
	}
	if m.Agent != nil {
		b = putMessage(b, 50, m.Agent)
	}
	if m.Error != nil {
		b = putMessage(b, 122, m.Error)
	}
	return b
}

func (m *EffectReply) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			if m.Exec == nil {
				m.Exec = new(ExecReply)
			}
			m.Exec.decode(d, int(v), at)
		case 18:
			if m.Model == nil {
				m.Model = new(ModelReply)
			}
			m.Model.decode(d, int(v), at)
		case 26:
			if m.Attempt == nil {
				m.Attempt = new(AttemptReply)
			}
			m.Attempt.decode(d, int(v), at)
		case 34:
			if m.ReadFile == nil {
				m.ReadFile = new(ReadFileReply)
			}
			m.ReadFile.decode(d, int(v), at)
		case 50:
			if m.Agent == nil {
				m.Agent = new(AgentReply)
			}
			m.Agent.decode(d, int(v), at)
		case 122:
			if m.Error == nil {
				m.Error = new(Error)
			}
			m.Error.decode(d, int(v), at)
		}
	}
}

func (m *ExecCall) size() (n int) {
	if len(m.Command) > 0 {
		n += sizeSpan(10, len(m.Command))
	}
	if len(m.Stdin) > 0 {
		n += sizeSpan(18, len(m.Stdin))
	}
	if m.TimeoutMS != 0 {
		n += sizeUint(24, m.TimeoutMS)
	}
	return n
}

func (m *ExecCall) encode(b []byte) []byte {
	if len(m.Command) > 0 {
		b = putBytes(b, 10, m.Command)
	}
	if len(m.Stdin) > 0 {
		b = putBytes(b, 18, m.Stdin)
	}
	if m.TimeoutMS != 0 {
		b = putUint(b, 24, m.TimeoutMS)
	}
	return b
}

func (m *ExecCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Command = d.text(v, at)
		case 18:
			m.Stdin = d.text(v, at)
		case 24:
			m.TimeoutMS = v
		}
	}
}

func (m *ExecReply) size() (n int) {
	if len(m.Output) > 0 {
		n += sizeSpan(10, len(m.Output))
	}
	if m.ExitCode != 0 {
		n += sizeUint(16, uint64(m.ExitCode))
	}
	if m.TimedOut {
		n += sizeUint(24, 1)
	}
	if m.Truncated {
		n += sizeUint(32, 1)
	}
	return n
}

func (m *ExecReply) encode(b []byte) []byte {
	if len(m.Output) > 0 {
		b = putBytes(b, 10, m.Output)
	}
	if m.ExitCode != 0 {
		b = putUint(b, 16, uint64(m.ExitCode))
	}
	if m.TimedOut {
		b = putUint(b, 24, 1)
	}
	if m.Truncated {
		b = putUint(b, 32, 1)
	}
	return b
}

func (m *ExecReply) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Output = d.text(v, at)
		case 16:
			m.ExitCode = int32(v)
		case 24:
			m.TimedOut = v != 0
		case 32:
			m.Truncated = v != 0
		}
	}
}

func (m *ModelCall) size() (n int) {
	if len(m.System) > 0 {
		n += sizeSpan(10, len(m.System))
	}
	for i := range m.Messages {
		n += sizeSpan(18, m.Messages[i].size())
	}
	if m.Params != nil {
		n += sizeSpan(26, m.Params.size())
	}
	for i := range m.Tools {
		n += sizeSpan(34, m.Tools[i].size())
	}
	return n
}

func (m *ModelCall) encode(b []byte) []byte {
	if len(m.System) > 0 {
		b = putBytes(b, 10, m.System)
	}
	for i := range m.Messages {
		b = putMessage(b, 18, &m.Messages[i])
	}
	if m.Params != nil {
		b = putMessage(b, 26, m.Params)
	}
	for i := range m.Tools {
		b = putMessage(b, 34, &m.Tools[i])
	}
	return b
}

func (m *ModelCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.System = d.text(v, at)
		case 18:
			n := len(m.Messages)
			if n == cap(m.Messages) {
				m.Messages = room(d, m.Messages, tag, at, end)
			}
			m.Messages = m.Messages[:n+1]
			m.Messages[n].decode(d, int(v), at)
		case 26:
			if m.Params == nil {
				m.Params = new(ModelParams)
			}
			m.Params.decode(d, int(v), at)
		case 34:
			n := len(m.Tools)
			if n == cap(m.Tools) {
				m.Tools = room(d, m.Tools, tag, at, end)
			}
			m.Tools = m.Tools[:n+1]
			m.Tools[n].decode(d, int(v), at)
		}
	}
}

func (m *ModelReply) size() (n int) {
	if len(m.Text) > 0 {
		n += sizeSpan(10, len(m.Text))
	}
	if m.Finish != 0 {
		n += sizeUint(16, uint64(m.Finish))
	}
	if m.InputTokens != 0 {
		n += sizeUint(24, m.InputTokens)
	}
	if m.OutputTokens != 0 {
		n += sizeUint(32, m.OutputTokens)
	}
	for i := range m.ToolCalls {
		n += sizeSpan(42, m.ToolCalls[i].size())
	}
	return n
}

func (m *ModelReply) encode(b []byte) []byte {
	if len(m.Text) > 0 {
		b = putBytes(b, 10, m.Text)
	}
	if m.Finish != 0 {
		b = putUint(b, 16, uint64(m.Finish))
	}
	if m.InputTokens != 0 {
		b = putUint(b, 24, m.InputTokens)
	}
	if m.OutputTokens != 0 {
		b = putUint(b, 32, m.OutputTokens)
	}
	for i := range m.ToolCalls {
		b = putMessage(b, 42, &m.ToolCalls[i])
	}
	return b
}

func (m *ModelReply) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Text = d.text(v, at)
		case 16:
			m.Finish = Finish(v)
		case 24:
			m.InputTokens = v
		case 32:
			m.OutputTokens = v
		case 42:
			n := len(m.ToolCalls)
			if n == cap(m.ToolCalls) {
				m.ToolCalls = room(d, m.ToolCalls, tag, at, end)
			}
			m.ToolCalls = m.ToolCalls[:n+1]
			m.ToolCalls[n].decode(d, int(v), at)
		}
	}
}

func (m *ReadFileCall) size() (n int) {
	if len(m.Path) > 0 {
		n += sizeSpan(10, len(m.Path))
	}
	return n
}

func (m *ReadFileCall) encode(b []byte) []byte {
	if len(m.Path) > 0 {
		b = putBytes(b, 10, m.Path)
	}
	return b
}

func (m *ReadFileCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Path = d.text(v, at)
		}
	}
}

func (m *ReadFileReply) size() (n int) {
	if len(m.Content) > 0 {
		n += sizeSpan(10, len(m.Content))
	}
	return n
}

func (m *ReadFileReply) encode(b []byte) []byte {
	if len(m.Content) > 0 {
		b = putBytes(b, 10, m.Content)
	}
	return b
}

func (m *ReadFileReply) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Content = d.text(v, at)
		}
	}
}

func (m *WriteFileCall) size() (n int) {
	if len(m.Path) > 0 {
		n += sizeSpan(10, len(m.Path))
	}
	if len(m.Content) > 0 {
		n += sizeSpan(18, len(m.Content))
	}
	if m.Executable {
		n += sizeUint(24, 1)
	}
	return n
}

func (m *WriteFileCall) encode(b []byte) []byte {
	if len(m.Path) > 0 {
		b = putBytes(b, 10, m.Path)
	}
	if len(m.Content) > 0 {
		b = putBytes(b, 18, m.Content)
	}
	if m.Executable {
		b = putUint(b, 24, 1)
	}
	return b
}

func (m *WriteFileCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Path = d.text(v, at)
		case 18:
			m.Content = d.text(v, at)
		case 24:
			m.Executable = v != 0
		}
	}
}

func (m *AgentCall) size() (n int) {
	if len(m.Task) > 0 {
		n += sizeSpan(10, len(m.Task))
	}
	if len(m.System) > 0 {
		n += sizeSpan(18, len(m.System))
	}
	for i := range m.Tools {
		n += sizeSpan(26, len(m.Tools[i]))
	}
	if m.Params != nil {
		n += sizeSpan(34, m.Params.size())
	}
	if m.MaxModelCalls != 0 {
		n += sizeUint(40, uint64(m.MaxModelCalls))
	}
	if m.TimeoutMS != 0 {
		n += sizeUint(48, m.TimeoutMS)
	}
	return n
}

func (m *AgentCall) encode(b []byte) []byte {
	if len(m.Task) > 0 {
		b = putBytes(b, 10, m.Task)
	}
	if len(m.System) > 0 {
		b = putBytes(b, 18, m.System)
	}
	for i := range m.Tools {
		b = putBytes(b, 26, m.Tools[i])
	}
	if m.Params != nil {
		b = putMessage(b, 34, m.Params)
	}
	if m.MaxModelCalls != 0 {
		b = putUint(b, 40, uint64(m.MaxModelCalls))
	}
	if m.TimeoutMS != 0 {
		b = putUint(b, 48, m.TimeoutMS)
	}
	return b
}

func (m *AgentCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Task = d.text(v, at)
		case 18:
			m.System = d.text(v, at)
		case 26:
			item := d.text(v, at)
			n := len(m.Tools)
			if n == cap(m.Tools) {
				m.Tools = room(d, m.Tools, tag, at, end)
			}
			m.Tools = m.Tools[:n+1]
			m.Tools[n] = item
		case 34:
			if m.Params == nil {
				m.Params = new(ModelParams)
			}
			m.Params.decode(d, int(v), at)
		case 40:
			m.MaxModelCalls = uint32(v)
		case 48:
			m.TimeoutMS = v
		}
	}
}

func (m *AgentReply) size() (n int) {
	if len(m.Text) > 0 {
		n += sizeSpan(10, len(m.Text))
	}
	if len(m.EndedBy) > 0 {
		n += sizeSpan(18, len(m.EndedBy))
	}
	if m.ModelCalls != 0 {
		n += sizeUint(24, uint64(m.ModelCalls))
	}
	return n
}

func (m *AgentReply) encode(b []byte) []byte {
	if len(m.Text) > 0 {
		b = putBytes(b, 10, m.Text)
	}
	if len(m.EndedBy) > 0 {
		b = putBytes(b, 18, m.EndedBy)
	}
	if m.ModelCalls != 0 {
		b = putUint(b, 24, uint64(m.ModelCalls))
	}
	return b
}

func (m *AgentReply) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Text = d.text(v, at)
		case 18:
			m.EndedBy = d.text(v, at)
		case 24:
			m.ModelCalls = uint32(v)
		}
	}
}

func (m *AttemptCall) size() (n int) {
	if len(m.AppendTask) > 0 {
		n += sizeSpan(10, len(m.AppendTask))
	}
	if len(m.Input) > 0 {
		n += sizeSpan(18, len(m.Input))
	}
	if m.From != 0 {
		n += sizeUint(24, uint64(m.From))
	}
	if m.MaxModelCalls != 0 {
		n += sizeUint(32, uint64(m.MaxModelCalls))
	}
	if m.TimeoutMS != 0 {
		n += sizeUint(40, m.TimeoutMS)
	}
	if m.Check != nil {
		n += sizeSpan(50, m.Check.size())
	}
	return n
}

func (m *AttemptCall) encode(b []byte) []byte {
	if len(m.AppendTask) > 0 {
		b = putBytes(b, 10, m.AppendTask)
	}
	if len(m.Input) > 0 {
		b = putBytes(b, 18, m.Input)
	}
	if m.From != 0 {
		b = putUint(b, 24, uint64(m.From))
	}
	if m.MaxModelCalls != 0 {
		b = putUint(b, 32, uint64(m.MaxModelCalls))
	}
	if m.TimeoutMS != 0 {
		b = putUint(b, 40, m.TimeoutMS)
	}
	if m.Check != nil {
		b = putMessage(b, 50, m.Check)
	}
	return b
}

func (m *AttemptCall) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.AppendTask = d.text(v, at)
		case 18:
			m.Input = d.text(v, at)
		case 24:
			m.From = uint32(v)
		case 32:
			m.MaxModelCalls = uint32(v)
		case 40:
			m.TimeoutMS = v
		case 50:
			if m.Check == nil {
				m.Check = new(ExecCall)
			}
			m.Check.decode(d, int(v), at)
		}
	}
}

func (m *AttemptReply) size() (n int) {
	if m.Number != 0 {
		n += sizeUint(8, uint64(m.Number))
	}
	if len(m.FinalText) > 0 {
		n += sizeSpan(18, len(m.FinalText))
	}
	if len(m.EndedBy) > 0 {
		n += sizeSpan(26, len(m.EndedBy))
	}
	for i := range m.Files {
		n += sizeSpan(34, m.Files[i].size())
	}
	if m.Check != nil {
		n += sizeSpan(42, m.Check.size())
	}
	if m.ModelCalls != 0 {
		n += sizeUint(48, uint64(m.ModelCalls))
	}
	return n
}

func (m *AttemptReply) encode(b []byte) []byte {
	if m.Number != 0 {
		b = putUint(b, 8, uint64(m.Number))
	}
	if len(m.FinalText) > 0 {
		b = putBytes(b, 18, m.FinalText)
	}
	if len(m.EndedBy) > 0 {
		b = putBytes(b, 26, m.EndedBy)
	}
	for i := range m.Files {
		b = putMessage(b, 34, &m.Files[i])
	}
	if m.Check != nil {
		b = putMessage(b, 42, m.Check)
	}
	if m.ModelCalls != 0 {
		b = putUint(b, 48, uint64(m.ModelCalls))
	}
	return b
}

func (m *AttemptReply) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 8:
			m.Number = uint32(v)
		case 18:
			m.FinalText = d.text(v, at)
		case 26:
			m.EndedBy = d.text(v, at)
		case 34:
			n := len(m.Files)
			if n == cap(m.Files) {
				m.Files = room(d, m.Files, tag, at, end)
			}
			m.Files = m.Files[:n+1]
			m.Files[n].decode(d, int(v), at)
		case 42:
			if m.Check == nil {
				m.Check = new(ExecReply)
			}
			m.Check.decode(d, int(v), at)
		case 48:
			m.ModelCalls = uint32(v)
		}
	}
}

func (m *File) size() (n int) {
	if len(m.Path) > 0 {
		n += sizeSpan(10, len(m.Path))
	}
	if m.Deleted {
		n += sizeUint(16, 1)
	}
	if m.Size != 0 {
		n += sizeUint(24, m.Size)
	}
	if len(m.Content) > 0 {
		n += sizeSpan(34, len(m.Content))
	}
	return n
}

func (m *File) encode(b []byte) []byte {
	if len(m.Path) > 0 {
		b = putBytes(b, 10, m.Path)
	}
	if m.Deleted {
		b = putUint(b, 16, 1)
	}
	if m.Size != 0 {
		b = putUint(b, 24, m.Size)
	}
	if len(m.Content) > 0 {
		b = putBytes(b, 34, m.Content)
	}
	return b
}

func (m *File) decode(d *decoder, at, end int) {
	for at < end {
		var tag, v uint64
		next := past
		if b := d.buf; at+2 < len(b) {
			first, second := int(b[at+1]), int(b[at+2])
			if tag = uint64(b[at]); tag&0x85 == 0 && tag >= 8 && first&second < 0x80 {
				long := first >> 7
				n, from := first&0x7f|second<<7*long, at+2+long
				v, next = uint64(n), from
				if tag&wireBytes != 0 {
					v, next = uint64(from), from+n
				}
			}
		}
		if next > end {
			tag, v, next = d.field(at, end)
		}
		at = next
		switch tag {
		case 10:
			m.Path = d.text(v, at)
		case 16:
			m.Deleted = v != 0
		case 24:
			m.Size = v
		case 34:
			m.Content = d.text(v, at)
		}
	}
}
