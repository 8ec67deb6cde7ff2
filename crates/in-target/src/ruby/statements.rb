# frozen_string_literal: true

module Casebook
  # Where Ruby's line events differ from the starts of statements.
  module Statements
    # Ruby has an event for the header of a loop only when the loop begins, so later rounds are seen at
    # `body`, its first line. That is nil if it has no line of its own. The header's own event stands
    # for the first round if `is_first_told`. A condition in parentheses `has_events` of its own.
    Loop = Struct.new(:body, :is_for, :is_first_told, :has_events)
    # A parsed file. `texts` are its lines, as bytes.
    Source = Struct.new(:tree, :texts)

    # For each kind of node, which of its children are statements.
    BODIES = {
      BLOCK: 0.., BEGIN: 0.., RESCUE: 0.., ENSURE: 0.., SCOPE: 2..2, WHILE: 1..1, UNTIL: 1..1,
      IF: 1..2, UNLESS: 1..2, CASE: 1..1, CASE2: 1..1, CASE3: 1..1, WHEN: 1..2, IN: 1..2, RESBODY: -2..-1
    }.freeze
    HEREDOC = /<<[~-]?(["'`]?)([A-Za-z_]\w*)\1/

    class << self
      def read(path)
        text = Real::BINREAD.call(path).force_encoding('UTF-8')
        Source.new(RubyVM::AbstractSyntaxTree.parse(text), text.b.lines)
      rescue SyntaxError, StandardError
        nil
      end

      # The first line of the statement that `line` goes on with, or else `line`.
      def start(source, line)
        place = heredoc_around(source.texts, line) || [line, source.texts[line - 1]&.index(/\S/) || 0]
        node = statement = source.tree
        while (inner = child_at(node, place))
          statement = inner if bodies(source, node)&.any? { |one| same?(one, inner) }
          node = inner
        end
        # A word such as `else` or `end` belongs to no expression, and leads on to the next statement.
        is_between = bodies(source, node) && !source.texts[line - 1]&.match?(/\A\s*[)\]]/)
        is_between || statement.equal?(source.tree) ? place.first : statement.first_lineno
      rescue StandardError
        line
      end

      # The code nested in `iseq` whose events at `line` are only part of a statement that began there.
      def inline(iseq, line)
        found = []
        iseq.each_child do |child|
          # An `ensure` clause is compiled twice, and only one copy runs.
          if child.label.start_with?('ensure in')
            found.concat(inline(child, line))
          elsif Frames.family(child).any? { |one| Frames.lines(one).include?(line) }
            found << child
          end
        end
        found
      end

      # Calls the block before each event of those. Ruby runs the hook that was enabled last first.
      def on_inline(children, line, &block)
        children.map { |child| TracePoint.new(:line, &block).tap { |hook| hook.enable(target: child, target_line: line) } }
      end

      def one_line_block?(iseq, line)
        iseq.label.start_with?('block ') && iseq.first_lineno == line
      end

      # The block that a `for` on this line compiles to. Any other there ends before it.
      def for_body(children)
        children.max_by { |child| child.to_a[4][:code_location].last(2) }
      end

      # The loops of a file by the line of their header. `family` is its compiled code.
      def loops(source, family)
        found = {}
        events = family.map { |iseq| Frames.lines(iseq) }
        lines = events.flatten.sort
        texts = source.texts
        walk(source.tree) do |node|
          head, body, tests_first = node.children
          is_for = node.type == :FOR
          next unless is_for || (%i[WHILE UNTIL].include?(node.type) && tests_first != false)

          last = body ? body.last_lineno : 0
          first = lines.find { |line| line > head.last_lineno && line <= last }
          header = head.first_lineno
          has_events = !is_for && texts[header - 1].include?('(') && events.any? { |own| own.count(header) > 1 }
          found[header] ||= Loop.new(first, is_for, !is_for && !assigns?(head), has_events) if first || !has_events
        end
        found
      rescue StandardError
        {}
      end

      private

      # The statements right inside a node, or nil for an expression such as `a ? b : c`.
      def bodies(source, node)
        range = BODIES[node.type] or return
        test, branch = node.children
        is_ternary = node.type == :IF && branch && (span(test).first <=> span(branch).first).negative? &&
                     !source.texts[node.first_lineno - 1][node.first_column..].match?(/\A(els)?if\b/)
        node.children[range] unless is_ternary
      end

      def span(node)
        [[node.first_lineno, node.first_column], [node.last_lineno, node.last_column]]
      end

      def same?(one, node)
        RubyVM::AbstractSyntaxTree::Node === one && one.type == node.type && span(one) == span(node)
      end

      # The smallest, since the scope of a `for` or a `def` covers its header too.
      def child_at(node, place)
        around = node.children.grep(RubyVM::AbstractSyntaxTree::Node).select do |child|
          first, last = span(child)
          (first <=> place) <= 0 && (place <=> last).negative?
        end
        around.min_by { |child| span(child).last }
      end

      # Where the heredoc is opened that has `line` in its text. No node covers that text.
      def heredoc_around(texts, line)
        ended = 0
        texts.first(line - 1).each_with_index do |text, index|
          next if index < ended || text.match?(/\A\s*#/)

          ended = index + 1
          text.scan(HEREDOC) do |_, word|
            column = Regexp.last_match.begin(0)
            last = (ended...texts.size).find { |later| texts[later].strip == word } or next
            return [index + 1, column] if line <= (ended = last + 1)
          end
        end
        nil
      end

      def assigns?(condition)
        walk(condition) { |node| return true if node.type.end_with?('ASGN', 'ASGN_CURR') }
        false
      end

      def walk(root)
        pending = [root]
        while (node = pending.pop)
          yield node
          pending.concat(node.children.grep(RubyVM::AbstractSyntaxTree::Node))
        end
      end
    end
  end
end
